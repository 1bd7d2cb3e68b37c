define void @interleaved(ptr %m, i64 %a, i64 %b) {
  %even = getelementptr [2 x i32], ptr %m, i64 %a, i64 0
  %odd = getelementptr [2 x i32], ptr %m, i64 %b, i64 1
  %first = load i32, ptr %even
  store i32 0, ptr %odd
  %second = load i32, ptr %even  ; expect: repeated_load(%second, _)
  store i64 0, ptr %odd
  %third = load i32, ptr %even   ; expect-not: repeated_load(%third, _)
  ret void
}

; The loop stays in the first 64 elements.
define void @counter(ptr %m) {
entry:
  %after = getelementptr i32, ptr %m, i64 64
  %last = getelementptr i32, ptr %m, i64 63
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]
  %x = load i32, ptr %after  ; expect: hoisted_load(%x, _, _)
  %y = load i32, ptr %last   ; expect-not: hoisted_load(%y, _, _)
  %p = getelementptr i32, ptr %m, i64 %i
  store i32 %x, ptr %p
  %next = add i64 %i, 1
  %again = icmp ult i64 %next, 64
  br i1 %again, label %loop, label %done
done:
  ret void
}
