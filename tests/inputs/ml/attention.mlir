// Scaled dot-product attention with two heads and a causal mask.
#same = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#row = affine_map<(d0, d1, d2) -> (d0, d1)>
func.func @attention(%q: tensor<1x2x3x4xf32>, %k: tensor<1x2x3x4xf32>, %v: tensor<1x2x3x4xf32>) -> tensor<1x2x3x4xf32> {
  %zero = arith.constant 0.0 : f32
  %scale = arith.constant 0.5 : f32
  %least = arith.constant 0xFF800000 : f32
  %queries = tensor.collapse_shape %q [[0, 1], [2], [3]] : tensor<1x2x3x4xf32> into tensor<2x3x4xf32>
  %values = tensor.collapse_shape %v [[0, 1], [2], [3]] : tensor<1x2x3x4xf32> into tensor<2x3x4xf32>
  %0 = tensor.empty() : tensor<1x2x4x3xf32>
  %1 = linalg.transpose ins(%k : tensor<1x2x3x4xf32>) outs(%0 : tensor<1x2x4x3xf32>) permutation = [0, 1, 3, 2]
  %keys = tensor.collapse_shape %1 [[0, 1], [2], [3]] : tensor<1x2x4x3xf32> into tensor<2x4x3xf32>
  %2 = tensor.empty() : tensor<2x3x3xf32>
  %3 = linalg.fill ins(%zero : f32) outs(%2 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %products = linalg.batch_matmul ins(%queries, %keys : tensor<2x3x4xf32>, tensor<2x4x3xf32>)
      outs(%3 : tensor<2x3x3xf32>) -> tensor<2x3x3xf32>
  %scores = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%products : tensor<2x3x3xf32>) outs(%2 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %out: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %is_past = arith.cmpi sle, %j, %i : index
    %scaled = arith.mulf %in, %scale : f32
    %score = arith.select %is_past, %scaled, %least : f32
    linalg.yield %score : f32
  } -> tensor<2x3x3xf32>
  %4 = tensor.empty() : tensor<2x3xf32>
  %5 = linalg.fill ins(%least : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %max = linalg.reduce { arith.maximumf } ins(%scores : tensor<2x3x3xf32>) outs(%5 : tensor<2x3xf32>) dimensions = [2]
  %exp = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%scores, %max : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%2 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %greatest: f32, %out: f32):
    %shifted = arith.subf %in, %greatest : f32
    %power = math.exp %shifted : f32
    linalg.yield %power : f32
  } -> tensor<2x3x3xf32>
  %6 = linalg.fill ins(%zero : f32) outs(%4 : tensor<2x3xf32>) -> tensor<2x3xf32>
  %sum = linalg.reduce { arith.addf } ins(%exp : tensor<2x3x3xf32>) outs(%6 : tensor<2x3xf32>) dimensions = [2]
  %weights = linalg.generic {indexing_maps = [#same, #row, #same], iterator_types = ["parallel", "parallel", "parallel"]}
      ins(%exp, %sum : tensor<2x3x3xf32>, tensor<2x3xf32>) outs(%2 : tensor<2x3x3xf32>) {
  ^bb0(%in: f32, %total: f32, %out: f32):
    %share = arith.divf %in, %total : f32
    linalg.yield %share : f32
  } -> tensor<2x3x3xf32>
  %7 = tensor.empty() : tensor<2x3x4xf32>
  %8 = linalg.fill ins(%zero : f32) outs(%7 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %9 = linalg.batch_matmul ins(%weights, %values : tensor<2x3x3xf32>, tensor<2x3x4xf32>)
      outs(%8 : tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
  %y = tensor.expand_shape %9 [[0, 1], [2], [3]] output_shape [1, 2, 3, 4] : tensor<2x3x4xf32> into tensor<1x2x3x4xf32>
  return %y : tensor<1x2x3x4xf32>
}
