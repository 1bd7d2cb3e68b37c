func.func @normalize(%data: memref<64xf32>, %total: f32, %weight: f32) {
  %two = arith.constant 2.0 : f32
  affine.for %i = 0 to 64 {
    %x = affine.load %data[%i] : memref<64xf32>
    // expected-warning @+1 {{every iteration divides by the same `%total`}}
    %share = arith.divf %x, %total : f32
    %allowed = arith.divf %share, %total fastmath<arcp> : f32
    %half = arith.divf %allowed, %two : f32
    %ratio = arith.divf %half, %x : f32
    %hoistable = arith.divf %weight, %total : f32
    %scaled = arith.mulf %ratio, %hoistable : f32
    affine.store %scaled, %data[%i] : memref<64xf32>
  }
  return
}
