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
