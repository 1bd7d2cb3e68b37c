func.func @fill(%value: memref<f32>, %data: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    // expected-warning @+1 {{loaded again in every iteration}}
    %x = affine.load %value[] : memref<f32>
    affine.store %x, %data[%i] : memref<64xf32>
  }
  return
}

func.func @fill_rows(%values: memref<8xf32>, %data: memref<8x8xf32>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      // expected-warning @+1 {{loaded again in every iteration}}
      %x = affine.load %values[%i] : memref<8xf32>
      affine.store %x, %data[%i, %j] : memref<8x8xf32>
    }
  }
  return
}

// No mark would help here.
func.func @fill_from_first(%data: memref<64xf32>, %copy: memref<64xf32>, %unused: memref<f32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %data[0] : memref<64xf32>
    affine.store %x, %data[%i] : memref<64xf32>
    affine.store %x, %copy[%i] : memref<64xf32>
  }
  return
}

func.func @fenced(%value: memref<f32>, %data: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %value[] : memref<f32>
    affine.store %x, %data[%i] : memref<64xf32>
    llvm.fence acq_rel
  }
  return
}
