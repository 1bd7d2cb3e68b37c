func.func @f(%n: index, %x: i8) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c32 = arith.constant 32 : index
  %end = arith.addi %n, %c32 : index
  scf.for %i = %n to %end step %c4 {  // expect: last_iteration(scf.for@+0, 7)
  }
  %limit = arith.index_cast %x : i8 to index
  scf.for %j = %c0 to %limit step %c4 {  // expect: last_iteration(scf.for@+0, 31)
  }
  scf.for %k = %c0 to %n step %c4 {  // expect-not: last_iteration(scf.for@+0, Last), Last < 1000000
  }
  return
}
