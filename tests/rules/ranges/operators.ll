define void @f(ptr %m, i32 %x, i1 %c) {
  %masked = and i32 %x, 255             ; expect: signed_range(%masked, 0, 255)
  %scaled = mul i32 %masked, -4         ; expect: signed_range(%scaled, -1020, 0)
  %high = lshr i32 %x, 28               ; expect: signed_range(%high, 0, 15)
  %left = srem i32 %x, 10               ; expect: signed_range(%left, -9, 9)
  %across = add i32 %masked, 2147483600 ; expect: unsigned_range(%across, 2147483600, 2147483855)
  ; expect: signed_range(%across, -2147483648, 2147483647)
  %chosen = select i1 %c, i32 %high, i32 -1  ; expect: signed_range(%chosen, -1, 15)
  %byte = trunc i32 %x to i8
  %wide = zext i8 %byte to i32          ; expect: signed_range(%wide, 0, 255)
  %p = getelementptr [1 x [1 x [1 x [1 x i8]]]], ptr %m, i32 %scaled, i32 %left, i32 %across, i32 %chosen, i32 %wide
  store i8 0, ptr %p
  ret void
}

define void @counter(ptr %m) {
entry:
  br label %loop
loop:
  %i = phi i32 [60, %entry], [%next, %loop]  ; expect: signed_range(%i, 4, 60)
  %p = getelementptr i8, ptr %m, i32 %i
  store i8 0, ptr %p
  %next = add i32 %i, -4
  %again = icmp ne i32 %next, 0
  br i1 %again, label %loop, label %done
done:
  ret void
}
