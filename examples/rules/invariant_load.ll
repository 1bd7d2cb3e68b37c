target triple = "amdgcn-amd-amdhsa"

define i32 @sum(ptr addrspace(1) %table, i32 %row, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %fixed = getelementptr i32, ptr addrspace(1) %table, i32 %row
  ; expected-warning @+1 {{the same value in every iteration}}
  %step = load i32, ptr addrspace(1) %fixed
  %moving = getelementptr i32, ptr addrspace(1) %table, i32 %i
  %x = load i32, ptr addrspace(1) %moving
  %both = add i32 %step, %x
  %next = add i32 %i, %both
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret i32 %next
}

; Another wave sets the flags.
define void @poll(ptr addrspace(1) %flag, ptr addrspace(1) %other) {
entry:
  br label %loop
loop:
  %a = load volatile i32, ptr addrspace(1) %flag
  %b = load atomic i32, ptr addrspace(1) %other syncscope("agent") monotonic, align 4
  %more = icmp eq i32 %a, %b
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Other waves may write the tile before each barrier.
define void @exchange(ptr addrspace(3) %tile) {
entry:
  br label %loop
loop:
  call void @llvm.amdgcn.s.barrier()
  %x = load i32, ptr addrspace(3) %tile
  %more = icmp eq i32 %x, 0
  br i1 %more, label %loop, label %end
end:
  ret void
}

define void @at_O0(ptr addrspace(5) %n.addr) noinline optnone {
entry:
  br label %loop
loop:
  %n = load i32, ptr addrspace(5) %n.addr
  %more = icmp eq i32 %n, 0
  br i1 %more, label %loop, label %end
end:
  ret void
}
