target triple = "amdgcn-amd-amdhsa"

define i32 @leftover(i32 %v) {
  %debug = alloca i32, addrspace(5)
  %passed = alloca i32, addrspace(5)
  call void @llvm.lifetime.start(ptr addrspace(5) %debug)
  ; expected-warning @+1 {{nothing reads `%debug`}}
  store i32 %v, ptr addrspace(5) %debug
  store i32 %v, ptr addrspace(5) %passed
  %x = call i32 @read(ptr addrspace(5) %passed)
  ret i32 %x
}

define i32 @read(ptr addrspace(5) %p) {
  %x = load i32, ptr addrspace(5) %p
  ret i32 %x
}

; Whoever finds the address may read it.
define void @published(ptr addrspace(3) %slot, i32 %v) {
  %shown = alloca i32, addrspace(5)
  store i32 %v, ptr addrspace(5) %shown
  store ptr addrspace(5) %shown, ptr addrspace(3) %slot
  ret void
}
