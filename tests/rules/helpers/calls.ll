declare void @outside(ptr addrspace(5))
define amdgpu_kernel void @f(ptr %a, ptr addrspace(3) %shared) {  ; expect: escapes(%a)
  %given = alloca i32, addrspace(5)             ; expect: escapes(%given)
  %kept = alloca i32, addrspace(5)              ; expect-not: escapes(%kept)
  call void @outside(ptr addrspace(5) %given)   ; expect: calls(@+0, "outside"), 1 = count : { calls(_, _) }
  call void %a()
  call void @llvm.amdgcn.s.barrier()
  %loaded = load ptr, ptr %a                    ; expect: memory_space(%loaded, "global")
  %x = load i32, ptr %loaded                    ; expect: memory_space(%x, "flat"), !memory_space(%x, "global")
  %y = load i32, ptr addrspace(5) %kept         ; expect: memory_space(%y, "scratch")
  %cast = addrspacecast ptr addrspace(3) %shared to ptr
  %z = load i32, ptr %cast                      ; expect: memory_space(%z, "lds"), !memory_space(%z, "flat")
  ret void
}
