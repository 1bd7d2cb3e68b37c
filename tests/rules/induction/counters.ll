define void @rotated(ptr %m, i32 %n) {
entry:
  %runs = icmp sgt i32 %n, 0
  br i1 %runs, label %before, label %done
before:
  %limit = zext nneg i32 %n to i64
  br label %loop
loop:
  %i = phi i64 [0, %before], [%next, %loop]  ; expect: bounded(^loop, %i, _, %limit, 1)
  %p = phi ptr [%m, %before], [%after, %loop]  ; expect: induction(%p, ^loop, %m, 8)
  %k = phi i64 [1, %before], [%twice, %loop]  ; expect-not: induction(%k, _, _, _)
  %after = getelementptr i64, ptr %p, i64 1
  %twice = add i64 %k, %k
  %next = add i64 %i, 1
  %over = icmp eq i64 %next, %limit
  br i1 %over, label %done, label %loop
done:
  ret void
}

; With no guard, the first iteration runs whatever the limit is.
define void @unguarded(i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [0, %entry], [%next, %loop]  ; expect: induction(%i, ^loop, _, 1)
  %next = add i64 %i, 1                     ; expect-not: bounded(_, %i, _, _, _)
  %again = icmp slt i64 %next, %n
  br i1 %again, label %loop, label %done
done:
  ret void
}

; After the loop, the counter has come to its limit.
define void @used_after(ptr %m) {
entry:
  br label %head
head:
  %i = phi i64 [0, %entry], [%next, %body]  ; expect: signed_range(%i, 0, 8)
  %again = icmp slt i64 %i, 8               ; expect-not: bounded(_, %i, _, _, _)
  br i1 %again, label %body, label %done
body:
  %next = add i64 %i, 1
  br label %head
done:
  %p = getelementptr i8, ptr %m, i64 %i
  store i8 0, ptr %p
  ret void
}

; A step of 2 may jump over the limit, and past the greatest number.
define void @may_overflow(i32 %n) {
entry:
  br label %head
head:
  %i = phi i32 [0, %entry], [%next, %body]  ; expect-not: bounded(_, %i, _, _, _)
  %again = icmp slt i32 %i, %n
  br i1 %again, label %body, label %done
body:
  %next = add i32 %i, 2
  br label %head
done:
  ret void
}
