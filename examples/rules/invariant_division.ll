target triple = "amdgcn-amd-amdhsa"

define float @shrink(float %first, float %a, float %b) {
entry:
  br label %loop
loop:
  %x = phi float [%first, %entry], [%z, %loop]
  %base = fadd float %a, %b
  ; expected-warning @+1 {{every iteration divides by the same `%base`}}
  %y = fdiv float %x, %base
  %z = fdiv fast float %y, %base
  %more = fcmp ogt float %z, 1.0
  br i1 %more, label %loop, label %end
end:
  %last = fdiv float %z, %base
  ret float %last
}
