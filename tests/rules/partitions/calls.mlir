// An external function can reach what some call is given, and what is not the function's own.
func.func private @use(memref<i32>)

func.func @f(%given: memref<i32> {llvm.noalias}, %kept: memref<i32> {llvm.noalias}, %shared: memref<i32>, %v: i32) {
  %own = memref.alloca() : memref<i32>
  memref.store %v, %given[] : memref<i32>
  memref.store %v, %kept[] : memref<i32>
  memref.store %v, %own[] : memref<i32>
  memref.store %v, %shared[] : memref<i32>
  func.call @use(%given) : (memref<i32>) -> ()
  // expect: must_precede(@-5, @-1), must_precede(@-2, @-1), escapes(%given)
  // expect-not: must_precede(@-5, @-2); must_precede(@-4, @-2); escapes(%kept); escapes(%own)
  %x = memref.load %given[] : memref<i32>  // expect: waits_for(%x, @-3)
  %y = memref.load %kept[] : memref<i32>   // expect-not: must_precede(@-4, %y)
  return
}

// flags: --ignore race-unchecked
