; The effects of intrinsics, which tables give, and of other calls, which may do anything.
target triple = "amdgcn-amd-amdhsa"

declare void @unknown(ptr)

define void @calls(ptr %a) {
  call void @unknown(ptr %a)
  ; expect: effect(@above, "read"), effect(@above, "write")
  ; expect-not: is_memory_access(@above); effect_bytes(@above, _, _)
  %x = call i32 @llvm.ctpop.i32(i32 1)
  ; expect-not: effect(%x, _)
  ret void
}

define void @buffers(ptr addrspace(8) %buffer) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  ; expect-not: effect(%id, _)
  %x = call <2 x i32> @llvm.amdgcn.raw.ptr.buffer.load.v2i32(ptr addrspace(8) %buffer, i32 %id, i32 0, i32 0)
  ; expect: access(%x, "read", %buffer), is_memory_access(%x), effect_bytes(%x, "read", 8)
  ; expect-not: effect(%x, "write")
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %id, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  ; expect: access(@above, "write", %buffer), effect_bytes(@above, "write", 4)
  ; expect-not: effect(@above, "read")
  ret void
}

define void @copy(ptr %to, ptr %from) {
  call void @llvm.memcpy.p0.p0.i64(ptr %to, ptr %from, i64 32, i1 false)
  ; expect: access(@above, "write", %to), access(@above, "read", %from)
  ; expect-not: access(@above, "read", %to); access(@above, "write", %from)
  ret void
}

; A clock is read, but it is not memory.
define void @clock() {
  %now = call i64 @llvm.amdgcn.s.memtime()
  ; expect: effect(%now, "read")
  ; expect-not: is_memory_access(%now)
  ret void
}
