func.func @differences(%source: memref<65xf32>, %target: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    // expected-warning @+1 {{this waits for a store to `%target`}}
    %x = affine.load %source[%i] : memref<65xf32>
    %y = affine.load %source[%i + 1] : memref<65xf32>
    %z = arith.subf %y, %x : f32
    affine.store %z, %target[%i] : memref<64xf32>
  }
  return
}

func.func @vouched(%source: memref<64xf32> {llvm.noalias}, %target: memref<64xf32>) {
  affine.for %i = 0 to 64 {
    %x = affine.load %source[%i] : memref<64xf32>
    affine.store %x, %target[%i] : memref<64xf32>
  }
  return
}

// With `llvm.noalias`, this load would wait for the store to its own buffer.
func.func @drain(%source: memref<64xf32>, %target: memref<64xf32>, %zero: f32) {
  affine.for %i = 0 to 64 {
    %x = affine.load %source[%i] : memref<64xf32>
    affine.store %zero, %source[%i] : memref<64xf32>
    affine.store %x, %target[%i] : memref<64xf32>
  }
  return
}

// The iterations of the inner loop overlap freely, and one wait for each row costs little.
func.func @row_sums(%rows: memref<8x64xf32>, %sums: memref<8xf32>, %zero: f32) {
  affine.for %i = 0 to 8 {
    %sum = affine.for %j = 0 to 64 iter_args(%so_far = %zero) -> f32 {
      %x = affine.load %rows[%i, %j] : memref<8x64xf32>
      %next = arith.addf %so_far, %x : f32
      affine.yield %next : f32
    }
    affine.store %sum, %sums[%i] : memref<8xf32>
  }
  return
}

module attributes {llvm.data_layout = "e-p:64:64"} {
  // This load waits for every earlier store, wherever that goes.
  func.func @in_order(%source: !llvm.ptr, %target: memref<64xi32>) {
    affine.for %i = 0 to 64 {
      %offset = arith.index_cast %i : index to i64
      %at = llvm.getelementptr %source[%offset] : (!llvm.ptr, i64) -> !llvm.ptr, i32
      %x = llvm.load %at atomic seq_cst {alignment = 4} : !llvm.ptr -> i32
      affine.store %x, %target[%i] : memref<64xi32>
    }
    return
  }
}
