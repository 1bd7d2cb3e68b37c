@table = addrspace(4) constant i32 1
@tile = addrspace(3) global i32 poison
declare void @outside()

define void @values(i64 %n, ptr %m, i1 %c) {
entry:
  br label %outer
outer:
  %i = phi i64 [0, %entry], [%next, %latch]
  br label %inner
inner:
  ; expect: loop_invariant(%n, ^outer), loop_invariant("i64 3", ^outer), loop_invariant(%i, ^inner)
  %j = phi i64 [3, %outer], [%moving, %inner]
  %share = sdiv i64 %n, %i         ; expect: loop_invariant(%share, ^inner), !loop_invariant(%share, ^outer)
  %moving = add i64 %share, %j     ; expect-not: loop_invariant(%moving, _); loop_invariant(%j, _)
  ; expect: loop_variant(%share, ^outer), !loop_variant(%share, ^inner), 2 = count : { loop_variant(%moving, _) }
  %x = load i64, ptr %m            ; expect-not: loop_invariant(%x, _)
  %first = call i64 @llvm.amdgcn.readfirstlane(i64 %n)  ; expect-not: loop_invariant(%first, _)
  br i1 %c, label %inner, label %latch
latch:
  %next = add i64 %i, 1
  br i1 %c, label %outer, label %done
done:
  ret void
}

define void @irreducible(i1 %c, i32 %n) {
entry:
  br i1 %c, label %left, label %right
left:
  %x = add i32 %n, %n              ; expect: loop_depth(%x, 0), irreducible(^left), !loop_invariant(%x, _)
  br label %right
right:
  br label %left
}

define void @addresses(ptr addrspace(1) noalias %a, ptr addrspace(1) %b, ptr addrspace(1) %c, ptr addrspace(8) %r, i32 %k) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%z, %loop]
  %fixed = getelementptr i32, ptr addrspace(1) %a, i32 %k
  %x = load i32, ptr addrspace(1) %fixed    ; expect: invariant_address(%x, ^loop), !clobbered_in(%x, _)
  %y = load i32, ptr addrspace(1) %c        ; expect: invariant_address(%y, ^loop), clobbered_in(%y, ^loop)
  %t = load i32, ptr addrspace(3) @tile     ; expect: invariant_address(%t, ^loop), !clobbered_in(%t, _)
  %moving = getelementptr i32, ptr addrspace(1) %a, i32 %i
  %z = load i32, ptr addrspace(1) %moving   ; expect-not: invariant_address(%z, _)
  %old = atomicrmw add ptr addrspace(1) %b, i32 %i monotonic  ; expect: invariant_address(%old, ^loop)
  call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %i, ptr addrspace(8) %r, i32 %k, i32 0, i32 0)
  ; expect: invariant_address(@above, ^loop), addressed_by(@above, %k), !addressed_by(@above, %i)
  call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %k, ptr addrspace(8) %r, i32 0, i32 %i, i32 0)
  ; expect-not: invariant_address(@above, _)
  br label %loop
}

define void @clobbers(ptr addrspace(1) noalias %a, ptr addrspace(1) %b, i1 %c) {
entry:
  %room = alloca i32, addrspace(5)
  br label %calls
calls:
  %x = load i32, ptr addrspace(1) %b        ; expect: clobbered_in(%x, ^calls)
  %y = load i32, ptr addrspace(5) %room     ; expect-not: clobbered_in(%y, _)
  call void @outside()
  br i1 %c, label %calls, label %waits
waits:
  %t = load i32, ptr addrspace(3) @tile     ; expect: clobbered_in(%t, ^waits)
  %z = load i32, ptr addrspace(4) @table    ; expect-not: clobbered_in(%z, _)
  call void @llvm.amdgcn.s.barrier()
  br i1 %c, label %waits, label %polls
polls:
  %flag = load atomic i32, ptr addrspace(1) %b acquire, align 4
  %data = load i32, ptr addrspace(1) %a     ; expect: clobbered_in(%data, ^polls)
  br label %polls
}
