func.func @scale(%factor: memref<f32> {llvm.noalias}, %data: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    // expected-warning @+1 {{the same value in every iteration}}
    %k = affine.load %factor[] : memref<f32>
    %x = affine.load %data[%i] : memref<64xf32>
    %y = arith.mulf %x, %k : f32
    affine.store %y, %data[%i] : memref<64xf32>
  }
  return
}

// The first iteration overwrites the element that all of them load.
func.func @scale_by_first(%data: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %k = affine.load %data[0] : memref<64xf32>
    %x = affine.load %data[%i] : memref<64xf32>
    %y = arith.mulf %x, %k : f32
    affine.store %y, %data[%i] : memref<64xf32>
  }
  return
}
