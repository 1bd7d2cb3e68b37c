// GELU, exactly by `erf` and in its approximation by `tanh`.
#same = affine_map<(d0, d1) -> (d0, d1)>
func.func @gelu(%x: tensor<3x8xf32>) -> (tensor<3x8xf32>, tensor<3x8xf32>) {
  %half = arith.constant 0.5 : f32
  %one = arith.constant 1.0 : f32
  %root_of_two = arith.constant 1.41421354 : f32
  %slope = arith.constant 0.797884583 : f32
  %cubic = arith.constant 0.044715 : f32
  %three = arith.constant 3 : i64
  %0 = tensor.empty() : tensor<3x8xf32>
  %exact = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<3x8xf32>) outs(%0 : tensor<3x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %1 = arith.divf %in, %root_of_two : f32
    %2 = math.erf %1 : f32
    %3 = arith.addf %2, %one : f32
    %4 = arith.mulf %3, %half : f32
    %5 = arith.mulf %in, %4 : f32
    linalg.yield %5 : f32
  } -> tensor<3x8xf32>
  %approximate = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<3x8xf32>) outs(%0 : tensor<3x8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %1 = math.fpowi %in, %three : f32, i64
    %2 = arith.mulf %1, %cubic : f32
    %3 = arith.addf %in, %2 : f32
    %4 = arith.mulf %3, %slope : f32
    %5 = math.tanh %4 : f32
    %6 = arith.addf %5, %one : f32
    %7 = arith.mulf %6, %half : f32
    %8 = arith.mulf %in, %7 : f32
    linalg.yield %8 : f32
  } -> tensor<3x8xf32>
  return %exact, %approximate : tensor<3x8xf32>, tensor<3x8xf32>
}
