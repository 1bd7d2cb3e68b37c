func.func @row_sums(%rows: memref<8x64xf32> {llvm.noalias}, %sums: memref<8xf32>, %last: memref<index>) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 64 {
      %x = affine.load %rows[%i, %j] : memref<8x64xf32>
      %old = affine.load %sums[%i] : memref<8xf32>
      %new = arith.addf %old, %x : f32
      // expected-warning @+1 {{every iteration stores to the same address}}
      affine.store %new, %sums[%i] : memref<8xf32>
    }
    // expected-warning @+1 {{every iteration stores to the same address}}
    affine.store %i, %last[] : memref<index>
  }
  return
}

// A compiler keeps a private variable in a register.
func.func @in_a_variable(%row: memref<64xf32>, %zero: f32) -> f32 {
  %last = memref.alloca() : memref<f32>
  affine.for %j = 0 to 64 {
    %x = affine.load %row[%j] : memref<64xf32>
    affine.store %x, %last[] : memref<f32>
    affine.store %zero, %row[%j] : memref<64xf32>
  }
  %result = affine.load %last[] : memref<f32>
  return %result : f32
}

func.func @progress(%done: memref<index>) {
  affine.for %j = 0 to 64 {
    affine.store %j, %done[] : memref<index>
    llvm.fence release
  }
  return
}
