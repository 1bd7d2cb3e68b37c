func.func @f(%m: memref<?x?x?x?xi32>, %a: index, %b: index, %v: i32) {
  %c2 = arith.constant 2 : index
  %twice = arith.muli %a, %c2 : index
  %sum = arith.addi %a, %a : index
  %one = arith.andi %twice, %b : index
  %two = arith.andi %b, %sum : index   // expect: value_number(%one, N), value_number(%two, N)
  %left = arith.divui %a, %b : index
  %right = arith.divui %b, %a : index  // expect-not: value_number(%left, N), value_number(%right, N)
  memref.store %v, %m[%one, %two, %left, %right] : memref<?x?x?x?xi32>
  return
}
