target triple = "amdgcn-amd-amdhsa"
@one = internal addrspace(3) global [4 x i32] poison
@two = internal addrspace(3) global [4 x i32] poison
@dynamic = external addrspace(3) global [0 x i32]
@also_dynamic = external addrspace(3) global [0 x i32]

define void @lds(ptr addrspace(3) %given) {
  store i32 0, ptr addrspace(3) @one
  %x = load i32, ptr addrspace(3) @two  ; expect-not: may_alias(@one, @two); waits_for(%x, _)
  %y = load i32, ptr addrspace(3) %given  ; expect: may_alias(@one, %given), waits_for(%y, @-2)
  store i32 0, ptr addrspace(3) @dynamic
  %z = load i32, ptr addrspace(3) @also_dynamic  ; expect: waits_for(%z, @-1)
  ret void
}
