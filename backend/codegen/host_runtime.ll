; What generated code calls when it runs on the host.

declare ptr @calloc(i64, i64)
declare void @free(ptr)

; Allocations form a list through their first words, so that any exit can free them with one call.
define internal ptr @allocate(ptr %newest, i64 %bytes) noinline {
  %padded = add i64 %bytes, 16
  %node = call ptr @calloc(i64 %padded, i64 1)
  %failed = icmp eq ptr %node, null
  br i1 %failed, label %fail, label %link
fail:
  ret ptr null
link:
  %older = load ptr, ptr %newest
  store ptr %older, ptr %node
  store ptr %node, ptr %newest
  %storage = getelementptr i8, ptr %node, i64 16
  ret ptr %storage
}

define internal void @free_all(ptr %newest) noinline {
start:
  %first = load ptr, ptr %newest
  store ptr null, ptr %newest
  br label %test
test:
  %node = phi ptr [%first, %start], [%older, %release]
  %finished = icmp eq ptr %node, null
  br i1 %finished, label %done, label %release
release:
  %older = load ptr, ptr %node
  call void @free(ptr %node)
  br label %test
done:
  ret void
}

; Few C runtimes have the conversions to bfloat that LLVM calls. Both round to the nearest even.
define bfloat @__truncsfbf2(float %x) {
  %bits = bitcast float %x to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %half = add i32 %odd, 32767
  %sum = add i32 %bits, %half
  %rounded = lshr i32 %sum, 16
  %is_nan = fcmp uno float %x, %x
  %chosen = select i1 %is_nan, i32 32704, i32 %rounded
  %narrow = trunc i32 %chosen to i16
  %result = bitcast i16 %narrow to bfloat
  ret bfloat %result
}

define bfloat @__truncdfbf2(double %x) {
  %near = fptrunc double %x to float
  %back = fpext float %near to double
  %bits = bitcast float %near to i32
  %size = call double @llvm.fabs(double %x)
  %near_size = call double @llvm.fabs(double %back)
  %above = fcmp ogt double %near_size, %size
  %inexact = fcmp one double %back, %x
  %down = zext i1 %above to i32
  %sticky = zext i1 %inexact to i32
  %cut = sub i32 %bits, %down
  %odd = or i32 %cut, %sticky
  %single = bitcast i32 %odd to float
  %result = call bfloat @__truncsfbf2(float %single)
  ret bfloat %result
}
