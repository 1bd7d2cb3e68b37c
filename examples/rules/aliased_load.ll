target triple = "amdgcn-amd-amdhsa"

; In C, `for (i = 0; i < *size; i++) data[i] = source[i] + ...`
define void @copy(ptr addrspace(1) %size, ptr addrspace(1) %source, ptr addrspace(1) %data, ptr addrspace(1) %flag) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %from = getelementptr i32, ptr addrspace(1) %source, i32 %i
  %x = load i32, ptr addrspace(1) %from
  %y = load volatile i32, ptr addrspace(1) %flag
  %z = load atomic i32, ptr addrspace(1) %flag monotonic, align 4
  %to = getelementptr i32, ptr addrspace(1) %data, i32 %i
  store i32 %x, ptr addrspace(1) %to
  %next = add i32 %i, 1
  ; expected-warning @+1 {{loaded again in every iteration}}
  %n = load i32, ptr addrspace(1) %size
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; The barrier and the call keep these loads in their loops, whatever the pointers are.
define void @kept(ptr addrspace(1) %size, ptr addrspace(1) %data) {
entry:
  br label %waits
waits:
  %i = phi i32 [0, %entry], [%n, %waits]
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %i
  store i32 0, ptr addrspace(1) %at
  call void @llvm.amdgcn.s.barrier()
  %n = load i32, ptr addrspace(1) %size
  %more = icmp slt i32 %i, %n
  br i1 %more, label %waits, label %calls
calls:
  %j = phi i32 [0, %waits], [%m, %calls]
  %to = getelementptr i32, ptr addrspace(1) %data, i32 %j
  store i32 1, ptr addrspace(1) %to
  call void @step()
  %m = load i32, ptr addrspace(1) %size
  %again = icmp slt i32 %j, %m
  br i1 %again, label %calls, label %end
end:
  ret void
}

; Nothing is known of the pointer that was loaded, so no mark on an argument sets it apart.
define void @chase(ptr addrspace(1) %size, ptr addrspace(1) %data, ptr addrspace(1) noalias %apart, i1 %more) {
entry:
  %unknown = load ptr addrspace(1), ptr addrspace(1) %data
  br label %outer
outer:
  %i = phi i32 [0, %entry], [%n, %inner.end]
  br label %inner
inner:
  %n = load i32, ptr addrspace(1) %size
  %here = getelementptr i32, ptr addrspace(1) %unknown, i32 %n
  store i32 0, ptr addrspace(1) %here
  %there = getelementptr i32, ptr addrspace(1) %apart, i32 %n
  store i32 0, ptr addrspace(1) %there
  br i1 %more, label %inner, label %inner.end
inner.end:
  %at = getelementptr i32, ptr addrspace(1) %data, i32 %i
  store i32 0, ptr addrspace(1) %at
  br label %outer
}

define void @step() {
  ret void
}
