define void @f(ptr %m, i32 %a, i32 %b) {
  %ab = add i32 %a, %b
  %ba = add i32 %b, %a
  %one = mul i32 %ab, %a
  %two = mul i32 %a, %ba       ; expect: value_number(%one, N), value_number(%two, N)
  %less = sub i32 %a, %b
  %more = sub i32 %b, %a       ; expect-not: value_number(%less, N), value_number(%more, N)
  %p = getelementptr [1 x [1 x [1 x i8]]], ptr %m, i32 %one, i32 %two, i32 %less, i32 %more
  store i8 0, ptr %p
  ret void
}

; The sum may wrap round before it is extended, unless its range shows that it does not.
define void @extension(ptr %m, i32 %a) {
  %wide = sext i32 %a to i64
  %late = add i64 %wide, 1
  %sum = add i32 %a, 1
  %early = sext i32 %sum to i64  ; expect-not: value_number(%late, N), value_number(%early, N)
  %small = and i32 %a, 15
  %wide_small = zext i32 %small to i64
  %late_small = add i64 %wide_small, 1
  %sum_small = add i32 %small, 1
  %early_small = sext i32 %sum_small to i64  ; expect: value_number(%late_small, N), value_number(%early_small, N)
  %p = getelementptr [1 x [1 x [1 x i8]]], ptr %m, i64 %late, i64 %early, i64 %late_small, i64 %early_small
  store i8 0, ptr %p
  ret void
}
