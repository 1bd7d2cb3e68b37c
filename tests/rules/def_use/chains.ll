define void @f(i64 %a, i64 %b, i64 %n, i1 %c, ptr %m) {
entry:
  %at = getelementptr i64, ptr %m, i64 %a
  %x = load i64, ptr %at             ; expect: depends_on(%x, %a), depends_on(%x, %m)
  store i64 %b, ptr %m
  %y = load i64, ptr %m              ; expect-not: depends_on(%y, %b); depends_on(%y, %y); depends_on(%a, _)
  br i1 %c, label %then, label %loop
then:
  br label %loop
loop:
  %i = phi i64 [%x, %entry], [%b, %then], [%next, %loop]
  ; expect: depends_on(%i, %a), depends_on(%i, %b), depends_on(%i, %y), depends_on(%i, %i)
  ; expect-not: depends_on(%i, %c); depends_on(%i, %n)
  %next = add i64 %i, %y
  %more = icmp slt i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret void
}
