target triple = "amdgcn-amd-amdhsa"

; In C, `return x * 0.1 + 0.5;`
define float @line(float %x) {
  %wide = fpext float %x to double
  ; expected-warning @+1 {{a literal makes this an operation on doubles}}
  %product = fmul double %wide, 0.1
  %sum = fadd double %product, 0.5
  %y = fptrunc double %sum to float
  ret float %y
}

; Here the other operand or the result is a double anyway.
define double @doubles(float %x, double %d, ptr addrspace(1) %out) {
  %wide = fpext float %x to double
  %product = fmul double %wide, %d
  %y = fptrunc double %product to float
  store float %y, ptr addrspace(1) %out
  %precise = fmul double %wide, 0.1
  %result = fneg double %precise
  ret double %result
}

; Halves are computed on as floats, which costs little.
define half @halves(half %x) {
  %wide = fpext half %x to float
  %product = fmul float %wide, 3.0
  %y = fptrunc float %product to half
  ret half %y
}
