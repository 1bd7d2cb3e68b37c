func.func @f(%c: i1, %m: memref<4xi32>) {
  %before = affine.load %m[0] : memref<4xi32>
  affine.for %i = 0 to 4 {
    scf.if %c {
      %x = affine.load %m[%i] : memref<4xi32>
      // expect: inside(%x, scf.if@-2), inside(%x, scf.for@-3), function_of(%x, F), function_of(%before, F)
      // expect-not: inside(%before, scf.for@-4); inside(scf.for@-4, scf.if@-3)
    }
  }
  return
}
