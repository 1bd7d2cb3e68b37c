define void @f(ptr %a, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %p = getelementptr i32, ptr %a, i64 %i
  %x = load i32, ptr %p
  %q = getelementptr i32, ptr %p, i64 4
  store i32 %x, ptr %q  ; expect: loop_carried(%i, @+0, %x, 4), independent(%x, @+0, -1, _)
  ; expect-not: loop_carried(%i, %x, _, _); independent_iterations(%i)
  %next = add i64 %i, 1
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

; One guard serves both loops.
define void @rows(ptr %a, i64 %n) {
entry:
  %runs = icmp sgt i64 %n, 0
  br i1 %runs, label %outer, label %done
outer:
  %i = phi i64 [0, %entry], [%i.next, %latch]  ; expect: independent_iterations(%i)
  %row = mul nsw i64 %i, %n
  %start = getelementptr i32, ptr %a, i64 %row
  br label %inner
inner:
  %j = phi i64 [0, %outer], [%j.next, %inner]  ; expect: independent_iterations(%j)
  %p = getelementptr i32, ptr %start, i64 %j
  store i32 0, ptr %p
  %j.next = add nuw nsw i64 %j, 1
  %j.over = icmp eq i64 %j.next, %n
  br i1 %j.over, label %latch, label %inner
latch:
  %i.next = add nuw nsw i64 %i, 1
  %i.over = icmp eq i64 %i.next, %n
  br i1 %i.over, label %done, label %outer
done:
  ret void
}
