func.func @f(%a: memref<i32>, %b: memref<i32>, %c: i1, %v: i32) {
  memref.store %v, %a[] : memref<i32>
  scf.if %c {
    %x = memref.load %a[] : memref<i32>  // expect: forwarded(%x, _)
    memref.store %v, %b[] : memref<i32>
  }
  %y = memref.load %a[] : memref<i32>    // expect-not: forwarded(%y, _)
  return
}
