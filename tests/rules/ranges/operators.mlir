func.func @f(%m: memref<?x?x?xi32>, %x: index, %v: i32) {
  %c7 = arith.constant 7 : index
  %masked = arith.andi %x, %c7 : index  // expect: signed_range(%masked, 0, 7)
  %set = arith.ori %x, %c7 : index      // expect-not: signed_range(%set, 0, _); signed_range(%set, 7, _)
  affine.for %i = 2 to 10 {
    %sum = arith.addi %i, %masked : index  // expect: signed_range(%i, 2, 9), signed_range(%sum, 2, 16)
    %half = arith.remui %x, %i : index     // expect: signed_range(%half, 0, 8)
    memref.store %v, %m[%sum, %half, %set] : memref<?x?x?xi32>
  }
  return
}
