// flags: --assume-noalias
func.func @f(%p: !llvm.ptr, %q: !llvm.ptr, %v: i32) {
  llvm.store %v, %p : i32, !llvm.ptr
  llvm.store %v, %q : i32, !llvm.ptr  // expect-not: may_alias(%p, %q); waits_for(@+0, _)
  llvm.store %v, %p : i32, !llvm.ptr  // expect: waits_for(@+0, @-2)
  return
}

// flags: --ignore cannot-lower
