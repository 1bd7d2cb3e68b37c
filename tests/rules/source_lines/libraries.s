; Which frame of a chain is the user's.
  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .file 1 "/home/me/examples/triton" "kernel.py"
  .file 2 "/env/lib/python3.12/site-packages/triton/language" "standard.py"
  .file 3 "/env/lib/python3.12/site-packages/aiter/ops/triton" "helpers.py"
  .file 4 "/home/me" "standard.py"
  .file 5 "/src/python/triton/experimental/gluon/language" "_standard.py"
  .file 6 "/home/me" "/opt/rocm-6.4.1/include/hip/amd_detail/amd_hip_atomic.h"
  .file 7 "/usr/lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits" "stl_algobase.h"
  .file 8 "/home/me/rocm-examples/include" "util.h"
  .file 9 "/usr/lib/llvm-22/lib/clang/22/include" "__clang_hip_math.h"
  .type kernel,@function
kernel:
  .loc 1 3 1
  s_nop 0  ; expect: user_line(@+0, "kernel.py", 3), !inline_chain(@+0, _, _)
  .loc 2 287 12 ; standard.py:287:12 @[ kernel.py:4:9 ]
  s_nop 0  ; expect: user_line(@+0, "kernel.py", 4), source_line(@+0, "standard.py", 287)
  ; expect: inline_chain(@above, 0, "standard.py:287"), inline_chain(@above, 1, "kernel.py:4")
  .loc 2 287 12 ; standard.py:287:12 @[ helpers.py:20:5 @[ kernel.py:5:9 ] ]
  s_nop 0  ; expect: user_place(@+0, "helpers.py:20"), !user_line(@+0, "kernel.py", _)
  .loc 4 8 5 ; standard.py:8:5 @[ kernel.py:6:9 ]
  s_nop 0  ; expect: user_line(@+0, "standard.py", 8)
  .loc 5 8 5 ; _standard.py:8:5 @[ helpers.py:0 @[ kernel.py:7 ] ]
  s_nop 0  ; expect: user_line(@+0, "kernel.py", 7)
  .loc 6 8 5 ; amd_hip_atomic.h:8:5 @[ stl_algobase.h:9:1 @[ __clang_hip_math.h:9:1 @[ util.h:2:3 @[ kernel.py:8 ] ] ] ]
  s_nop 0  ; expect: user_line(@+0, "util.h", 2)
  .loc 2 287 12
  s_nop 0  ; expect-not: user_line(@+0, _, _)
  ; Two files have the name of this call, and nothing tells which it is.
  .loc 2 287 12 ; standard.py:287:12 @[ standard.py:314:12 @[ kernel.py:9:9 ] ]
  s_nop 0  ; expect-not: user_line(@+0, _, _)
  .loc 1 0 0
  s_endpgm  ; expect-not: user_line(@+0, _, _)
