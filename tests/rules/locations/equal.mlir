func.func @f(%small: memref<200xi32>, %large: memref<?xi32>, %a: i8) {
  %c1 = arith.constant 1 : i8
  %one = arith.constant 1 : index
  %sum = arith.addi %a, %c1 : i8
  %early = arith.index_cast %sum : i8 to index
  %wide = arith.index_cast %a : i8 to index
  %late = arith.addi %wide, %one : index
  // The two subscripts agree modulo 256, which is enough in bounds of 200.
  %x = memref.load %small[%early] : memref<200xi32>
  %y = memref.load %small[%late] : memref<200xi32>  // expect: location_of(%y, %x)
  %u = memref.load %large[%early] : memref<?xi32>
  %w = memref.load %large[%late] : memref<?xi32>    // expect-not: location_of(%w, %u)
  return
}
