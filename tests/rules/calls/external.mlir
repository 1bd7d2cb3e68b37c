// A call of a function that is only declared stays where it was written, with unknown effects on what it is given.
func.func private @exchange(memref<?xi32>)
func.func private @next() -> index
func.func private @choose(memref<i32>) -> memref<i32>
func.func private @advance(!llvm.ptr) -> !llvm.ptr

func.func @between_loops(%a: memref<4xi32>, %v: i32) {
  affine.for %i = 0 to 4 {
    affine.store %v, %a[%i] : memref<4xi32>
  }
  %any = memref.cast %a : memref<4xi32> to memref<?xi32>
  func.call @exchange(%any) : (memref<?xi32>) -> ()  // expect: must_precede(@-3, @+0), must_precede(@+0, %x)
  affine.for %i = 0 to 4 {                           // expect-not: must_precede(@-1, @-4); must_precede(%x, @-1)
    %x = affine.load %a[%i] : memref<4xi32>
  }
  return
}

func.func @loop_with_call(%a: memref<?xi32>, %v: i32) {
  affine.for %i = 0 to 4 {                           // expect-not: independent_iterations(@+0)
    affine.store %v, %a[%i] : memref<?xi32>
    func.call @exchange(%a) : (memref<?xi32>) -> ()  // expect: waits_for(@+0, @-1), waits_across(@-2, @-1, @+0)
  }
  affine.for %i = 0 to 4 {                           // expect: independent_iterations(@+0)
    affine.store %v, %a[%i] : memref<?xi32>
  }
  return
}

// Two calls are not one, even if they are alike and nothing uses their results.
func.func @unused_results() {
  %first = func.call @next() : () -> index
  %second = func.call @next() : () -> index
  // expect: must_precede(%first, %second)
  // expect-not: must_precede(%second, %first); pure(%first)
  return
}

func.func private @wrapper(%given: memref<?xi32>) {
  func.call @exchange(%given) : (memref<?xi32>) -> ()
  return
}

// The allocation is made once, before the loop, but the call stays inside.
func.func @inlined(%v: i32) {
  affine.for %i = 0 to 4 {
    %room = memref.alloca() : memref<4xi32>
    %any = memref.cast %room : memref<4xi32> to memref<?xi32>
    func.call @wrapper(%any) : (memref<?xi32>) -> ()
    // expect: opcode(Call, "func.call"), operand(Call, 0, %any), inside(Call, @-4), waits_for(%x, Call)
    // expect-not: result(Allocation, 0, %room), inside(Allocation, @-5)
    %x = affine.load %room[%i] : memref<4xi32>
  }
  return
}

// What a call returns may be what it was given.
func.func @returned_memref(%a: memref<i32> {llvm.noalias}, %v: i32) {
  %chosen = func.call @choose(%a) : (memref<i32>) -> memref<i32>
  memref.store %v, %chosen[] : memref<i32>
  %x = memref.load %a[] : memref<i32>  // expect: may_alias(%chosen, %a), waits_for(%x, @-1)
  // expect-not: separate(%chosen, _)
  return
}

func.func @returned_pointer(%p: !llvm.ptr, %v: i32) {
  %q = func.call @advance(%p) : (!llvm.ptr) -> !llvm.ptr
  llvm.store %v, %q : i32, !llvm.ptr
  %x = llvm.load %p : !llvm.ptr -> i32  // expect: may_alias(%q, %p), waits_for(%x, @-1)
  // expect-not: separate(%q, _)
  return
}

// flags: --ignore race-unchecked
