define void @f(ptr %m, i64 %a, i64 %b) {
  %p = getelementptr i32, ptr %m, i64 %a
  %ab = add i64 %a, %b
  %back = sub i64 %ab, %b
  %q = getelementptr i32, ptr %m, i64 %back
  %x = load i32, ptr %p
  %y = load i32, ptr %q  ; expect: location_of(%y, %x), unspeculatable(%x)
  %z = load i16, ptr %p  ; expect: covers(%x, %z, 2)
  ; expect-not: location_of(%z, %x); covers(%z, %x, _); unspeculatable(%z)
  ret void
}
