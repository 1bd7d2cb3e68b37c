func.func @rows(%out: memref<8x8xf32>, %v: f32) {
  %once = memref.alloc() : memref<8xf32>
  affine.for %i = 0 to 8 {
    %tile = memref.alloc() : memref<8xf32>
    affine.store %v, %out[%i, 0] : memref<8x8xf32>
  }
  return
}
