func.func @f(%n: index, %m: memref<?xi32>, %v: i32) {
  %c3 = arith.constant 3 : index
  %last:2 = affine.for %i = 0 to %n step 2 iter_args(%k = %n, %twice = %n) -> (index, index) {
    %next = arith.subi %k, %c3 : index           // expect: induction(%k, _, %n, -3), bounded(_, %i, _, _, 2)
    %doubled = arith.addi %twice, %twice : index // expect-not: induction(%twice, _, _, _)
    affine.yield %next, %doubled : index, index
  }
  return
}
