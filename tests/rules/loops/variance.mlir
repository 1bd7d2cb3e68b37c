func.func @f(%n: index, %m: memref<?xindex>) {
  affine.for %i = 0 to %n {
    affine.for %j = 0 to %n {
      %fixed = arith.muli %n, %n : index   // expect-not: varies_in(%fixed, _)
      %row = arith.addi %i, %fixed : index // expect: varies_in(%row, scf.for@-3)
      // expect-not: varies_in(%row, scf.for@-3)
      %x = memref.load %m[%fixed] : memref<?xindex>  // expect: varies_in(%x, scf.for@-4), loop_depth(%x, 2)
    }
  }
  return
}
