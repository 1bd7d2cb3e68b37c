func.func @count(%bins: memref<64xi32>, %one: i32) {
  %own = memref.alloca() : memref<64xi32>
  affine.for %i = 0 to 64 {
    affine.store %one, %own[%i] : memref<64xi32>
    affine.for %j = 0 to 64 {
      // expected-warning @+1 {{this global atomic is 2 loops deep}}
      %a = memref.atomic_rmw addi %one, %bins[%j] : (i32, memref<64xi32>) -> i32
      %b = memref.atomic_rmw addi %one, %own[%i] : (i32, memref<64xi32>) -> i32
      affine.store %b, %bins[%j] : memref<64xi32>
    }
    %c = memref.atomic_rmw addi %one, %bins[%i] : (i32, memref<64xi32>) -> i32
  }
  return
}
