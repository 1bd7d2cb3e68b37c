target triple = "amdgcn-amd-amdhsa"

define void @rows(ptr addrspace(3) %tile, ptr addrspace(1) %out) {
  ; expected-warning @+1 {{these 8 bytes of LDS are aligned to only 4}}
  %pair = load <2 x float>, ptr addrspace(3) %tile, align 4
  store <2 x float> %pair, ptr addrspace(1) %out, align 4
  %eight = load <8 x float>, ptr addrspace(3) %tile, align 16
  store <8 x float> %eight, ptr addrspace(3) %tile, align 32
  ret void
}
