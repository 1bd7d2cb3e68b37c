define void @f(ptr %a, ptr %b, i1 %c) {
entry:
  store i32 0, ptr %a
  br i1 %c, label %then, label %join
then:
  %x = load i32, ptr %a  ; expect: forwarded_load(%x, _)
  store i32 1, ptr %b
  br label %join
join:
  %y = load i32, ptr %a  ; expect-not: forwarded_load(%y, _); repeated_load(%y, _)
  ret void
}
