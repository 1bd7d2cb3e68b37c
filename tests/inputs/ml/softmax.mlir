// Softmax of each row. The maximum comes with its position, which nothing uses.
#same = affine_map<(d0, d1) -> (d0, d1)>
#row = affine_map<(d0, d1) -> (d0)>
#kept = affine_map<(d0, d1) -> (d0, 0)>
func.func @softmax(%x: tensor<3x8xf32>) -> tensor<3x8xf32> {
  %first = arith.constant 0 : i64
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %0 = tensor.empty() : tensor<3xi64>
  %1 = linalg.fill ins(%first : i64) outs(%0 : tensor<3xi64>) -> tensor<3xi64>
  %2 = tensor.empty() : tensor<3xf32>
  %3 = linalg.fill ins(%least : f32) outs(%2 : tensor<3xf32>) -> tensor<3xf32>
  %max:2 = linalg.generic {indexing_maps = [#same, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<3x8xf32>) outs(%3, %1 : tensor<3xf32>, tensor<3xi64>) {
  ^bb0(%in: f32, %best: f32, %where: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %greatest = arith.maximumf %in, %best : f32
    %is_greater = arith.cmpf ogt, %in, %best : f32
    %position = arith.select %is_greater, %here, %where : i64
    linalg.yield %greatest, %position : f32, i64
  } -> (tensor<3xf32>, tensor<3xi64>)
  %column = tensor.expand_shape %max#0 [[0, 1]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
  %4 = tensor.empty() : tensor<3x8xf32>
  %exp = linalg.generic {indexing_maps = [#same, #kept, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x, %column : tensor<3x8xf32>, tensor<3x1xf32>) outs(%4 : tensor<3x8xf32>) {
  ^bb0(%in: f32, %greatest: f32, %out: f32):
    %shifted = arith.subf %in, %greatest : f32
    %power = math.exp %shifted : f32
    linalg.yield %power : f32
  } -> tensor<3x8xf32>
  %5 = linalg.fill ins(%zero : f32) outs(%2 : tensor<3xf32>) -> tensor<3xf32>
  %sum = linalg.reduce { arith.addf } ins(%exp : tensor<3x8xf32>) outs(%5 : tensor<3xf32>) dimensions = [1]
  %y = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel"]}
      ins(%exp, %sum : tensor<3x8xf32>, tensor<3xf32>) outs(%4 : tensor<3x8xf32>) {
  ^bb0(%in: f32, %total: f32, %out: f32):
    %share = arith.divf %in, %total : f32
    linalg.yield %share : f32
  } -> tensor<3x8xf32>
  return %y : tensor<3x8xf32>
}
