// A linear layer and a ReLU, as a framework exports them.
#same = affine_map<(i, j) -> (i, j)>
func.func @layer(%x: tensor<2x4xf32>) -> tensor<2x3xf32> {
  %zero = arith.constant 0.0 : f32
  %w = arith.constant dense_resource<weight> : tensor<4x3xf32>
  %empty = tensor.empty() : tensor<2x3xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<2x3xf32>) -> tensor<2x3xf32>
  %sums = linalg.matmul ins(%x, %w : tensor<2x4xf32>, tensor<4x3xf32>) outs(%zeros : tensor<2x3xf32>) -> tensor<2x3xf32>
  %y = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%sums : tensor<2x3xf32>) outs(%empty : tensor<2x3xf32>) {
  ^bb0(%sum: f32, %out: f32):
    %relu = arith.maximumf %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}

{-#
  dialect_resources: {
    builtin: {
      weight: "0x04000000000000C0000080BF000000000000803F00000040000000C0000080BF000000000000803F00000040000000C0000080BF"
    }
  }
#-}
