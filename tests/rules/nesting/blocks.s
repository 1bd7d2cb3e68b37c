first:
  s_nop 0   ; expect: function_of(@+0, F), function(F, "first")
  s_endpgm  ; expect-not: function_of(@+0, F), function(F, "second")
.type first,@function
.type second,@function
second:
  s_endpgm
