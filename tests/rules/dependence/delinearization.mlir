func.func @rows(%a: memref<?xi32>, %n: i64, %m: i64, %v: i32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %m step %c1 : i64 {  // expect: independent_iterations(scf.for@+0)
    scf.for %j = %c0 to %n step %c1 : i64 {
      %row = arith.muli %i, %n : i64
      %k = arith.addi %row, %j : i64
      %at = arith.index_cast %k : i64 to index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @other_length(%a: memref<?xi32>, %n: i64, %m: i64, %v: i32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %m step %c1 : i64 {  // expect-not: independent_iterations(scf.for@+0)
    scf.for %j = %c0 to %n step %c1 : i64 {
      %row = arith.muli %i, %m : i64
      %k = arith.addi %row, %j : i64
      %at = arith.index_cast %k : i64 to index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @no_signed_wrap(%a: memref<?xi32>, %n: i32, %m: i32, %v: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %m step %c1 : i32 {  // expect: independent_iterations(scf.for@+0)
    scf.for %j = %c0 to %n step %c1 : i32 {
      %row = arith.muli %i, %n overflow<nsw> : i32
      %k = arith.addi %row, %j overflow<nsw> : i32
      %at = arith.index_cast %k : i32 to index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @may_wrap(%a: memref<?xi32>, %n: i32, %m: i32, %v: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  scf.for %i = %c0 to %m step %c1 : i32 {  // expect-not: independent_iterations(scf.for@+0)
    scf.for %j = %c0 to %n step %c1 : i32 {
      %row = arith.muli %i, %n : i32
      %k = arith.addi %row, %j : i32
      %at = arith.index_cast %k : i32 to index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @from_anywhere(%a: memref<?xi32>, %n: i64, %m: i64, %v: i32) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  scf.for %i = %c0 to %m step %c1 : i64 {  // expect-not: independent_iterations(scf.for@+0)
    scf.for %j = %m to %n step %c1 : i64 {
      %row = arith.muli %i, %n : i64
      %k = arith.addi %row, %j : i64
      %at = arith.index_cast %k : i64 to index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @three_dimensions(%a: memref<?xi32>, %n: index, %m: index, %v: i32) {
  affine.for %i = 0 to %n {      // expect: independent_iterations(scf.for@+0)
    affine.for %j = 0 to %n {    // expect: independent_iterations(scf.for@+0)
      affine.for %k = 0 to %m {  // expect: independent_iterations(scf.for@+0)
        %in = arith.muli %i, %n : index
        %plane = arith.muli %in, %m : index
        %row = arith.muli %j, %m : index
        %start = arith.addi %plane, %row : index
        %at = arith.addi %start, %k : index
        memref.store %v, %a[%at] : memref<?xi32>
      }
    }
  }
  return
}

func.func @row_before(%a: memref<?xi32>, %n: index) {
  affine.for %i = 2 to %n {    // expect: loop_carried(scf.for@+0, _, %x, 2)
    affine.for %j = 0 to %n {  // expect: independent_iterations(scf.for@+0)
      %row = arith.muli %i, %n : index
      %at = arith.addi %row, %j : index
      %above = arith.subi %at, %n : index
      %far = arith.subi %above, %n : index
      %x = memref.load %a[%far] : memref<?xi32>
      memref.store %x, %a[%at] : memref<?xi32>
    }
  }
  return
}

func.func @lower_triangle(%a: memref<?xi32>, %n: index, %v: i32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.for %i = %c0 to %n step %c1 {  // expect: independent_iterations(scf.for@+0)
    scf.for %j = %c0 to %i step %c1 {
      %row = arith.muli %n, %i : index
      %at = arith.addi %j, %row : index
      memref.store %v, %a[%at] : memref<?xi32>
    }
  }
  return
}

// The last column of one row is next to the first of the row after.
func.func @past_the_row(%a: memref<?xi32>, %n: index) {
  %c1 = arith.constant 1 : index
  affine.for %i = 0 to %n {  // expect-not: independent_iterations(scf.for@+0)
    affine.for %j = 0 to %n {
      %row = arith.muli %i, %n : index
      %at = arith.addi %row, %j : index
      %next = arith.addi %at, %c1 : index
      %x = memref.load %a[%next] : memref<?xi32>
      memref.store %x, %a[%at] : memref<?xi32>
    }
  }
  return
}

// With a row that can be anything, the product can wrap round to any address.
func.func @any_row(%a: memref<?xi32>, %rows: memref<?xindex> {llvm.noalias}, %n: index, %v: i32) {
  affine.for %j = 0 to %n {  // expect-not: independent_iterations(scf.for@+0)
    %i = memref.load %rows[%j] : memref<?xindex>
    %row = arith.muli %i, %n : index
    %at = arith.addi %row, %j : index
    memref.store %v, %a[%at] : memref<?xi32>
  }
  return
}
