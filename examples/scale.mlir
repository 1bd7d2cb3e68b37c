// Multiplies each element of %source by %factor, into %target.
func.func @scale(%source: memref<8xf32>, %target: memref<8xf32>, %factor: f32) {
  affine.for %i = 0 to 8 {
    %x = affine.load %source[%i] : memref<8xf32>
    %y = arith.mulf %x, %factor : f32
    affine.store %y, %target[%i] : memref<8xf32>
  }
  return
}
