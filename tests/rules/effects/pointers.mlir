// The effects of the `llvm` dialect's ops on pointers.

func.func @copy(%from: !llvm.ptr, %to: !llvm.ptr, %i: i64) {
  %at = llvm.getelementptr %from[%i] : (!llvm.ptr, i64) -> !llvm.ptr, i16
  // expect-not: effect(%at, _)
  %x = llvm.load %at : !llvm.ptr -> i16
  // expect: access(%x, "read", %at), is_memory_access(%x), effect_bytes(%x, "read", 2)
  // expect-not: effect(%x, "write"); access(%x, _, %from)
  llvm.store %x, %to : i16, !llvm.ptr
  // expect: access(@above, "write", %to), effect_bytes(@above, "write", 2)
  // expect-not: effect(@above, "read")
  return
}

// flags: --ignore cannot-lower
