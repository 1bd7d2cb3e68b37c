// Two linear layers with a ReLU between them, for a batch of any size. The weights are resources.
#same = affine_map<(d0, d1) -> (d0, d1)>
#column = affine_map<(d0, d1) -> (d1)>
func.func @mlp(%x: tensor<?x6xf32>, %skip: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %w1 = arith.constant dense_resource<fc1.weight> : tensor<8x6xf32>
  %b1 = arith.constant dense_resource<fc1.bias> : tensor<8xf32>
  %w2 = arith.constant dense_resource<fc2.weight> : tensor<4x8xf32>
  %batch = tensor.dim %x, %c0 : tensor<?x6xf32>
  %0 = tensor.empty() : tensor<6x8xf32>
  %w1t = linalg.transpose ins(%w1 : tensor<8x6xf32>) outs(%0 : tensor<6x8xf32>) permutation = [1, 0]
  %1 = tensor.empty(%batch) : tensor<?x8xf32>
  %2 = linalg.fill ins(%zero : f32) outs(%1 : tensor<?x8xf32>) -> tensor<?x8xf32>
  %3 = linalg.matmul ins(%x, %w1t : tensor<?x6xf32>, tensor<6x8xf32>) outs(%2 : tensor<?x8xf32>) -> tensor<?x8xf32>
  %hidden = linalg.generic {indexing_maps = [#same, #column, #same], iterator_types = ["parallel", "parallel"]}
      ins(%3, %b1 : tensor<?x8xf32>, tensor<8xf32>) outs(%1 : tensor<?x8xf32>) {
  ^bb0(%in: f32, %bias: f32, %out: f32):
    %sum = arith.addf %in, %bias : f32
    %positive = arith.cmpf ugt, %sum, %zero : f32
    %relu = arith.select %positive, %sum, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<?x8xf32>
  %4 = tensor.empty() : tensor<8x4xf32>
  %w2t = linalg.transpose ins(%w2 : tensor<4x8xf32>) outs(%4 : tensor<8x4xf32>) permutation = [1, 0]
  %5 = tensor.empty(%batch) : tensor<?x4xf32>
  %6 = linalg.fill ins(%zero : f32) outs(%5 : tensor<?x4xf32>) -> tensor<?x4xf32>
  %7 = linalg.matmul ins(%hidden, %w2t : tensor<?x8xf32>, tensor<8x4xf32>) outs(%6 : tensor<?x4xf32>) -> tensor<?x4xf32>
  %rows = tensor.dim %skip, %c0 : tensor<?x4xf32>
  %fits = arith.cmpi eq, %batch, %rows : index
  cf.assert %fits, "mismatched size for broadcast"
  %y = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel", "parallel"]}
      ins(%7, %skip : tensor<?x4xf32>, tensor<?x4xf32>) outs(%5 : tensor<?x4xf32>) {
  ^bb0(%a: f32, %b: f32, %out: f32):
    %sum = arith.addf %a, %b : f32
    linalg.yield %sum : f32
  } -> tensor<?x4xf32>
  return %y : tensor<?x4xf32>
}

{-#
  dialect_resources: {
    builtin: {
      fc1.weight: "0x04000000000020BF000080BE0000003E0000003F000000BF000000BE0000803E0000203F0000C0BE000000000000C03E000020BF000080BE0000003E0000003F000000BF000000BE0000803E0000203F0000C0BE000000000000C03E000020BF000080BE0000003E0000003F000000BF000000BE0000803E0000203F0000C0BE000000000000C03E000020BF000080BE0000003E0000003F000000BF000000BE0000803E0000203F0000C0BE000000000000C03E000020BF000080BE0000003E0000003F",
      fc1.bias: "0x04000000000020BF000000000000203F000000BE0000003F000080BE0000C03E0000C0BE",
      fc2.weight: "0x04000000000020BF0000803E000080BE0000203F0000003E0000C0BE0000003F00000000000000BF0000C03E000000BE000020BF0000803E000080BE0000203F0000003E0000C0BE0000003F00000000000000BF0000C03E000000BE000020BF0000803E000080BE0000203F0000003E0000C0BE0000003F00000000000000BF0000C03E"
    }
  }
#-}
