func.func private @outside(f32)
func.func private @inlined(%x: f32) -> f32 {
  %copied = arith.negf %x {my.inner} : f32  // expect: attribute(@+0, "my.inner", "")
  return %copied : f32
}

// expect: attribute(@f, "my.kind", "leaf"), 1 = count : { attribute(@f, _, _) }
func.func @f(%m: memref<8xf32>, %other: memref<8xf32>, %x: f32, %i: index, %n: i32) attributes {my.kind = "leaf"} {
  %fast = arith.mulf %x, %x fastmath<fast> {my.tag = 7} : f32
  // expect: attribute(%fast, "fastmath", "fast"), attribute(%fast, "reassoc", ""), attribute(%fast, "my.tag", "7")
  %some = arith.mulf %x, %x fastmath<ninf,nnan> : f32
  // expect: attribute(%some, "fastmath", "nnan,ninf"), attribute(%some, "nnan", ""), !attribute(%some, "fast", _)
  %none = arith.mulf %x, %x fastmath<none> : f32  // expect-not: attribute(%none, _, _)
  %sum = arith.addi %n, %n overflow<nsw> : i32    // expect: attribute(%sum, "nsw", ""), !attribute(%sum, "nuw", _)
  %even = arith.divsi %n, %n exact : i32          // expect: attribute(%even, "exact", "")
  %less = arith.cmpi slt, %n, %n : i32            // expect: attribute(%less, "predicate", "slt")
  %old = memref.atomic_rmw maxnumf %x, %m[%i] : (f32, memref<8xf32>) -> f32
  // expect: attribute(%old, "kind", "maxnumf")
  %lanes = vector.transfer_read %m[%i], %x : memref<8xf32>, vector<4xf32>  // expect-not: attribute(%lanes, _, _)
  %wide = vector.load %m[%i] {alignment = 16} : memref<8xf32>, vector<4xf32>  // expect: alignment(%wide, 16)
  %plain = memref.load %m[%i] : memref<8xf32>                                 // expect-not: alignment(%plain, _)

  // These are all rewritten before the rules see them.
  affine.for %j = 0 to 4 {
    %y = affine.load %m[%j + 1] {nontemporal = true, alignment = 4} : memref<8xf32>
    // expect: attribute(%y, "nontemporal", "true"), alignment(%y, 4)
    %room = memref.alloca() {alignment = 64} : memref<4xf32>
    // expect: attribute(%room, "alignment", "64"), 1 = count : { attribute(%room, _, _) }, !alignment(%room, _)
    %z = func.call @inlined(%y) {my.call} : (f32) -> f32  // expect-not: attribute(_, "my.call", _)
    func.call @outside(%z) {my.hot = [1, 2]} : (f32) -> ()
    // expect: attribute(@above, "my.hot", "[1 : i64, 2 : i64]")
  } {my.unroll = 2}
  // expect: attribute(Loop, "my.unroll", "2"), sequential_loop(Loop), 1 = count : { attribute(_, "my.unroll", _) }
  memref.copy %m, %other {my.copy} : memref<8xf32> to memref<8xf32>
  // expect: attribute(Loop, "my.copy", ""), sequential_loop(Loop)
  return
}

func.func @pointers(%p: !llvm.ptr, %n: i64) {
  %at = llvm.getelementptr inbounds %p[%n] : (!llvm.ptr, i64) -> !llvm.ptr, i64
  // expect: attribute(%at, "inbounds", ""), !attribute(%at, "nuw", _)
  %x = llvm.load volatile %at {alignment = 8} : !llvm.ptr -> i64
  // expect: attribute(%x, "volatile", ""), alignment(%x, 8), !attribute(%x, "ordering", _)
  %y = llvm.add %x, %n overflow<nuw> : i64  // expect: attribute(%y, "nuw", ""), !attribute(%y, "nsw", _)
  %z = llvm.atomicrmw umax %p, %y syncscope("agent") acquire : !llvm.ptr, i64
  // expect: attribute(%z, "syncscope", "agent"), attribute(%z, "ordering", "acquire"), attribute(%z, "bin_op", "umax")
  return
}

// flags: --ignore cannot-lower --ignore race-unchecked
