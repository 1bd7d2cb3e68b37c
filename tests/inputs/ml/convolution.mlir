// A padded 3x3 convolution with a bias, a ReLU, 2x2 max pooling, and a flattening.
#same = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
func.func @convolution(%x: tensor<1x2x4x4xf32>, %filter: tensor<3x2x3x3xf32>, %bias: tensor<3xf32>) -> tensor<1x12xf32> {
  %zero = arith.constant 0.0 : f32
  %least = arith.constant 0xFF800000 : f32
  %padded = tensor.pad %x low[0, 0, 1, 1] high[0, 0, 1, 1] {
  ^bb0(%n: index, %c: index, %h: index, %w: index):
    tensor.yield %zero : f32
  } : tensor<1x2x4x4xf32> to tensor<1x2x6x6xf32>
  %0 = tensor.empty() : tensor<1x3x4x4xf32>
  %1 = linalg.broadcast ins(%bias : tensor<3xf32>) outs(%0 : tensor<1x3x4x4xf32>) dimensions = [0, 2, 3]
  %2 = linalg.conv_2d_nchw_fchw {dilations = dense<1> : vector<2xi64>, strides = dense<1> : vector<2xi64>}
      ins(%padded, %filter : tensor<1x2x6x6xf32>, tensor<3x2x3x3xf32>) outs(%1 : tensor<1x3x4x4xf32>) -> tensor<1x3x4x4xf32>
  %3 = linalg.generic {indexing_maps = [#same, #same], iterator_types = ["parallel", "parallel", "parallel", "parallel"]}
      ins(%2 : tensor<1x3x4x4xf32>) outs(%0 : tensor<1x3x4x4xf32>) {
  ^bb0(%in: f32, %out: f32):
    %relu = arith.maximumf %in, %zero : f32
    linalg.yield %relu : f32
  } -> tensor<1x3x4x4xf32>
  %4 = tensor.empty() : tensor<1x3x2x2xf32>
  %5 = linalg.fill ins(%least : f32) outs(%4 : tensor<1x3x2x2xf32>) -> tensor<1x3x2x2xf32>
  %window = tensor.empty() : tensor<2x2xf32>
  %6 = linalg.pooling_nchw_max {dilations = dense<1> : vector<2xi64>, strides = dense<2> : vector<2xi64>}
      ins(%3, %window : tensor<1x3x4x4xf32>, tensor<2x2xf32>) outs(%5 : tensor<1x3x2x2xf32>) -> tensor<1x3x2x2xf32>
  %y = tensor.collapse_shape %6 [[0], [1, 2, 3]] : tensor<1x3x2x2xf32> into tensor<1x12xf32>
  return %y : tensor<1x12xf32>
}
