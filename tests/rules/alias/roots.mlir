memref.global @one : memref<4xi32> = uninitialized
memref.global @two : memref<4xi32> = dense<0>
memref.global "private" @declared : memref<4xi32>
memref.global "private" @also_declared : memref<4xi32>

func.func @globals(%a: memref<4xi32>) {
  %one = memref.get_global @one : memref<4xi32>
  %again = memref.get_global @one : memref<4xi32>
  %two = memref.get_global @two : memref<4xi32>
  %x = memref.get_global @declared : memref<4xi32>
  %y = memref.get_global @also_declared : memref<4xi32>
  // expect: may_alias(%one, %again), may_alias(%one, %a), may_alias(%x, %y)
  // expect-not: may_alias(%one, %two); may_alias(%one, %x)
  return
}

func.func @pointers(%x: !llvm.ptr {llvm.noalias}, %y: !llvm.ptr, %z: !llvm.ptr, %v: i32) {
  llvm.store %v, %x : i32, !llvm.ptr
  llvm.store %v, %y : i32, !llvm.ptr  // expect-not: waits_for(@+0, _)
  llvm.store %v, %z : i32, !llvm.ptr  // expect: waits_for(@+0, @-1)
  // expect: may_alias(%y, %z), separate(%x, "noalias")
  // expect-not: may_alias(%x, %y)
  return
}

// flags: --ignore cannot-lower
