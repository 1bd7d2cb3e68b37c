func.func @memrefs(%a: memref<4xi32>, %b: memref<4xi32>, %c: i1) {
  %any = memref.cast %a : memref<4xi32> to memref<?xi32>
  %back = memref.cast %any : memref<?xi32> to memref<4xi32>  // expect: root_of(%back, %a)
  %same = arith.select %c, %a, %back : memref<4xi32>         // expect: root_of(%same, %a)
  %either = arith.select %c, %a, %b : memref<4xi32>          // expect: points_to(%either, %a), points_to(%either, %b)
  // expect-not: root_of(%either, _); points_to(%same, %b)
  return
}

func.func @pointers(%p: !llvm.ptr, %q: !llvm.ptr, %n: index) {
  %end:2 = affine.for %i = 0 to %n iter_args(%walks = %p, %jumps = %p) -> (!llvm.ptr, !llvm.ptr) {
    %next = llvm.getelementptr %walks[1] : (!llvm.ptr) -> !llvm.ptr, i32  // expect: root_of(%next, %p)
    // expect-not: root_of(%jumps, _)
    affine.yield %next, %q : !llvm.ptr, !llvm.ptr
  }
  return
}

// flags: --ignore cannot-lower
