define void @f(i64 %n, ptr %m, i1 %c) {
entry:
  br label %outer
outer:
  %i = phi i64 [0, %entry], [%next, %latch]
  br label %inner
inner:
  %fixed = mul i64 %n, %n    ; expect-not: varies_in(%fixed, _)
  %row = add i64 %i, %fixed  ; expect: varies_in(%row, ^outer)
  ; expect-not: varies_in(%row, ^inner)
  %x = load i64, ptr %m      ; expect: varies_in(%x, ^inner), loop_depth(%x, 2)
  br i1 %c, label %inner, label %latch
latch:
  %next = add i64 %i, 1      ; expect: loop_depth(%next, 1)
  br i1 %c, label %outer, label %done
done:
  ret void                   ; expect: loop_depth(@+0, 0)
}
