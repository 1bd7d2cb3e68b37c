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

// A form has only 64 bits, so a wider sum is congruent to nothing else.
func.func @wide(%m: memref<?x?x?xi32>, %a: i64, %v: i32) {
  %three = arith.constant 3 : i128
  %half = arith.constant 4611686018427387904 : i128
  %four = arith.constant 4 : i128
  %x = arith.extsi %a : i64 to i128
  %y = arith.extsi %a : i64 to i128
  %turn = arith.muli %half, %four : i128
  %z = arith.addi %x, %turn : i128
  %of_x = arith.remui %x, %three : i128
  %of_y = arith.remui %y, %three : i128  // expect: value_number(%of_x, N), value_number(%of_y, N)
  %of_z = arith.remui %z, %three : i128  // expect-not: value_number(%of_x, N), value_number(%of_z, N)
  %i = arith.index_cast %of_x : i128 to index
  %j = arith.index_cast %of_y : i128 to index
  %k = arith.index_cast %of_z : i128 to index
  memref.store %v, %m[%i, %j, %k] : memref<?x?x?xi32>
  return
}
