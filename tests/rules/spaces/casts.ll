target triple = "amdgcn-amd-amdhsa"

define void @f(ptr addrspace(1) %g, ptr addrspace(3) %l, ptr addrspace(4) %k, ptr %flat) {
  ; expect: may_alias(%g, %k), may_alias(%flat, %l), may_alias(%flat, %g)
  ; expect-not: may_alias(%g, %l)
  %was_lds = addrspacecast ptr addrspace(3) %l to ptr  ; expect-not: may_alias(%was_lds, %g)
  %now_lds = addrspacecast ptr %flat to ptr addrspace(3)  ; expect-not: may_alias(%now_lds, %g)
  ; expect: may_alias(%was_lds, %now_lds)
  %loaded = load ptr addrspace(3), ptr %flat  ; expect: may_alias(%loaded, %l)
  ; expect-not: may_alias(%loaded, %g)
  ret void
}
