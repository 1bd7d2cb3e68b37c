define void @f(ptr %p, float %x) {
  store float 2.5, ptr %p                   ; expect: operand(@+0, 0, V), float_constant(V, 2.5), !integer_constant(V, _)
  store half -0.5, ptr %p                   ; expect: operand(@+0, 0, V), float_constant(V, -0.5)
  store float 0x3FB99999A0000000, ptr %p    ; expect: operand(@+0, 0, V), float_constant(V, N), N > 0.1, N < 0.1000001
  store bfloat 0xRFF80, ptr %p              ; expect: operand(@+0, 0, V), float_constant(V, N), N < 0.0, N = 2.0 * N
  store <4 x double> splat (double 1.5), ptr %p     ; expect: operand(@+0, 0, V), float_constant(V, 1.5)
  store <2 x float> zeroinitializer, ptr %p         ; expect: operand(@+0, 0, V), float_constant(V, 0.0)
  store <2 x float> <float 1.5, float 2.0>, ptr %p  ; expect-not: operand(@+0, 0, V), float_constant(V, _)
  store float poison, ptr %p                ; expect-not: operand(@+0, 0, V), float_constant(V, _)
  store i8 255, ptr %p                      ; expect: operand(@+0, 0, V), integer_constant(V, -1), !float_constant(V, _)
  store i1 true, ptr %p                     ; expect: operand(@+0, 0, V), integer_constant(V, 1)
  store <2 x i32> <i32 4, i32 4>, ptr %p    ; expect: operand(@+0, 0, V), integer_constant(V, 4)
  store i128 18446744073709551616, ptr %p   ; expect-not: operand(@+0, 0, V), integer_constant(V, _)
  ret void
}
