  .amdgcn_target "amdgcn-amd-amdhsa--gfx942"
  .type kernel,@function
kernel:
  v_mov_b32 v1, 0         ; expect: loop_depth(@+0, 0), dominates(@+0, @+8), !dominates(@+8, @+0)
  v_mov_b32 v2, 0
outer:
  s_mov_b32 s0, 0         ; expect: innermost_loop(@+0, ^outer), loop_op(^outer, @+0)
inner:
  v_add_u32 v1, v1, v0    ; expect: loop_depth(@+0, 2), innermost_loop(@+0, ^inner), !innermost_loop(@+0, ^outer)
  s_cbranch_scc1 inner
  s_cbranch_vccz outer
  v_mov_b32 v3, v1        ; expect: result(@+0, _, V), result(@-8, _, First), depends_on(V, First)
  s_endpgm                ; expect-not: result(@-1, _, V), result(@-8, _, Other), depends_on(V, Other)
