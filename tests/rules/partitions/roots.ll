; Which roots of LLVM IR share a partition.
target triple = "amdgcn-amd-amdhsa"

define void @arguments(ptr %a, ptr %b, ptr noalias %apart, ptr %idle) {
  %x = load i32, ptr %a
  store i32 %x, ptr %b
  ; expect: partition(%a, P), partition(%b, P), affects(%x, "read", P), affects(@above, "write", P)
  ; expect-not: affects(%x, "write", _)
  store i32 %x, ptr %apart
  ; expect: partition(%apart, %apart), affects(@above, "write", %apart)
  ; expect-not: affects(@above, _, P), affects(%x, _, P)
  ; expect-not: partition(%idle, _)
  ret void
}

define void @allocations(ptr addrspace(5) %a) {
  %first = alloca i32, addrspace(5)
  %second = alloca i32, addrspace(5)
  %x = load i32, ptr addrspace(5) %a
  store i32 %x, ptr addrspace(5) %first
  store i32 %x, ptr addrspace(5) %second
  ; expect: partition(%first, %first), partition(%second, %second)
  ; expect-not: partition(%first, P), partition(Other, P), Other != %first
  ret void
}

; A pointer that is chosen stays in its partition only if both paths agree on the root.
define void @choice(ptr noalias %a, ptr noalias %b, i1 %which) {
  store i32 0, ptr %a
  store i32 0, ptr %b
  %next = getelementptr i32, ptr %a, i64 1
  %within = select i1 %which, ptr %a, ptr %next
  %x = load i32, ptr %within
  ; expect: affects(%x, "read", %a)
  ; expect-not: affects(%x, _, %b); partition(%within, _)
  %either = select i1 %which, ptr %a, ptr %b
  %y = load i32, ptr %either
  ; expect: affects(%y, "read", %a), affects(%y, "read", %b)
  ret void
}

declare void @external()

; An unknown call may touch what any argument addresses, in its own function.
define void @unknown(ptr %a) {
  %x = load i32, ptr %a
  call void @external()
  ; expect: affects(%x, "read", P), affects(@above, "write", P)
  ; expect-not: affects(@above, _, P), partition(@arguments::%a, P)
  ret void
}
