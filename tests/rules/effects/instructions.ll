; The effects of LLVM's own instructions.
target triple = "amdgcn-amd-amdhsa"

define void @plain(ptr addrspace(1) %a, ptr addrspace(3) %b) {
  %at = getelementptr float, ptr addrspace(1) %a, i64 4
  ; expect-not: effect(%at, _); is_memory_access(%at)
  %x = load <4 x float>, ptr addrspace(1) %at
  ; expect: access(%x, "read", %at), is_memory_access(%x), effect_bytes(%x, "read", 16)
  ; expect: effect_space(%x, "read", "global")
  ; expect-not: effect(%x, "write"); access(%x, _, %a)
  store i16 0, ptr addrspace(3) %b
  ; expect: access(@above, "write", %b), effect_bytes(@above, "write", 2), effect_space(@above, "write", "lds")
  ; expect-not: effect(@above, "read"); effect_space(@above, _, "global")
  ret void  ; expect-not: effect(@+0, _)
}

; A pointer that is stored is not accessed.
define void @stored_pointer(ptr %a, ptr %b) {
  store ptr %a, ptr %b
  ; expect: access(@above, "write", %b)
  ; expect-not: access(@above, _, %a)
  ret void
}

define void @atomics(ptr addrspace(1) %a) {
  %old = atomicrmw add ptr addrspace(1) %a, i32 1 monotonic
  ; expect: access(%old, "read", %a), access(%old, "write", %a), effect_bytes(%old, "write", 4)
  %pair = cmpxchg ptr addrspace(1) %a, i64 0, i64 1 monotonic monotonic
  ; expect: access(%pair, "read", %a), access(%pair, "write", %a), effect_bytes(%pair, "write", 8)
  %x = load atomic i32, ptr addrspace(1) %a monotonic, align 4
  ; expect-not: access(%x, "write", _)
  fence seq_cst
  ; expect: acts(@above)
  ; expect-not: is_memory_access(@above)
  ret void
}
