@g = global [4 x i32] zeroinitializer

define void @f(ptr %p, ptr %q, i1 %c) {
entry:
  %into = getelementptr i32, ptr @g, i64 1  ; expect: root_of(%into, @g), may_alias(%into, @g)
  br label %loop
loop:
  %walks = phi ptr [%p, %entry], [%next, %loop]
  %jumps = phi ptr [%p, %entry], [%q, %loop]  ; expect: points_to(%jumps, %p), points_to(%jumps, %q)
  %next = getelementptr i32, ptr %walks, i64 1  ; expect: root_of(%next, %p)
  %unused = select i1 %c, ptr %p, ptr %next  ; expect: root_of(%unused, %p), may_alias(%unused, %q)
  %loaded = load ptr, ptr %p
  ; expect-not: root_of(%jumps, _); root_of(%loaded, _)
  br i1 %c, label %loop, label %done
done:
  ret void
}
