// Layer normalization over the last dimension, with a scale and a shift.
#same = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#row = affine_map<(d0, d1, d2) -> (d0, d1)>
#column = affine_map<(d0, d1, d2) -> (d2)>
func.func @layer_norm(%x: tensor<2x2x8xf32>, %scale: tensor<8xf32>, %shift: tensor<8xf32>) -> tensor<2x2x8xf32> {
  %zero = arith.constant 0.0 : f32
  %count = arith.constant 8.0 : f32
  %epsilon = arith.constant 1.0e-5 : f64
  %0 = tensor.empty() : tensor<2x2xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%0 : tensor<2x2xf32>) -> tensor<2x2xf32>
  %sum = linalg.generic {indexing_maps = [#same, #row], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x : tensor<2x2x8xf32>) outs(%zeros : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %next = arith.addf %in, %out : f32
    linalg.yield %next : f32
  } -> tensor<2x2xf32>
  %1 = tensor.empty() : tensor<2x2x8xf32>
  %centered = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%x, %sum : tensor<2x2x8xf32>, tensor<2x2xf32>) outs(%1 : tensor<2x2x8xf32>) {
  ^bb0(%in: f32, %total: f32, %out: f32):
    %mean = arith.divf %total, %count : f32
    %difference = arith.subf %in, %mean : f32
    linalg.yield %difference : f32
  } -> tensor<2x2x8xf32>
  %squares = linalg.generic {indexing_maps = [#same, #row], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%centered : tensor<2x2x8xf32>) outs(%zeros : tensor<2x2xf32>) {
  ^bb0(%in: f32, %out: f32):
    %square = arith.mulf %in, %in : f32
    %next = arith.addf %square, %out : f32
    linalg.yield %next : f32
  } -> tensor<2x2xf32>
  %y = linalg.generic {indexing_maps = [#same, #row, #column, #column, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%centered, %squares, %scale, %shift : tensor<2x2x8xf32>, tensor<2x2xf32>, tensor<8xf32>, tensor<8xf32>)
      outs(%1 : tensor<2x2x8xf32>) {
  ^bb0(%in: f32, %total: f32, %gamma: f32, %beta: f32, %out: f32):
    %variance = arith.divf %total, %count : f32
    %small = arith.truncf %epsilon : f64 to f32
    %safe = arith.addf %variance, %small : f32
    %inverse = math.rsqrt %safe : f32
    %normal = arith.mulf %in, %inverse : f32
    %scaled = arith.mulf %normal, %gamma : f32
    %shifted = arith.addf %scaled, %beta : f32
    linalg.yield %shifted : f32
  } -> tensor<2x2x8xf32>
  return %y : tensor<2x2x8xf32>
}
