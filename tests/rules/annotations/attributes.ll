declare float @outside(ptr)
declare float @llvm.sqrt.f32(float)

; expect: attribute(@f, "amdgpu_kernel", ""), attribute(@f, "amdgpu-flat-work-group-size", "1,256")
; expect: attribute(@f, "memory", "argmem: readwrite"), attribute(@f, "section", "hot"), attribute(@f, "alignstack", "8")
; expect: attribute(@f, "reqd_work_group_size", "!{i32 64, i32 1, i32 1}"), 6 = count : { attribute(@f, _, _) }
define amdgpu_kernel void @f(ptr addrspace(1) noalias %p, ptr %q, float %x, i32 %n) #0 section "hot" !reqd_work_group_size !0 {
entry:
  %room = alloca i32, align 8, addrspace(5)  ; expect: attribute(%room, "align", "8"), attribute(%room, "addrspace", "5")
  %fast = fmul fast float %x, %x             ; expect: attribute(%fast, "fast", ""), attribute(%fast, "reassoc", "")
  %some = fmul nnan float %x, %x             ; expect: attribute(%some, "nnan", ""), !attribute(%some, "fast", _)
  %none = fmul float %x, %x                  ; expect-not: attribute(%none, _, _)
  %cast = addrspacecast ptr addrspace(1) %p to ptr  ; expect-not: attribute(%cast, _, _)
  %sum = add nsw i32 %n, 1                   ; expect: attribute(%sum, "nsw", ""), !attribute(%sum, "nuw", _)
  %at = getelementptr inbounds i32, ptr addrspace(1) %p, i32 %n
  ; expect: attribute(%at, "inbounds", ""), 1 = count : { attribute(%at, _, _) }
  %v = load volatile i32, ptr addrspace(1) %at, align 2, !nontemporal !1
  ; expect: attribute(%v, "volatile", ""), attribute(%v, "align", "2"), attribute(%v, "nontemporal", "!{i32 1}")
  %old = atomicrmw fadd ptr %q, float %x syncscope("agent") seq_cst
  ; expect: attribute(%old, "fadd", ""), attribute(%old, "syncscope", "agent"), attribute(%old, "seq_cst", "")
  fence syncscope("workgroup") release       ; expect: attribute(@+0, "syncscope", "workgroup")
  %root = call afn float @llvm.sqrt.f32(float %x)  ; expect: attribute(%root, "afn", ""), 1 = count : { attribute(%root, _, _) }
  %got = tail call noundef float @outside(ptr nonnull %q) #1
  ; expect: attribute(%got, "tail", ""), attribute(%got, "noundef", ""), attribute(%got, "cold", "")
  ; expect-not: attribute(%got, "nonnull", _)
  call void asm sideeffect "s_nop 0", ""()   ; expect: attribute(@+0, "sideeffect", ""), 1 = count : { attribute(@+0, _, _) }
  br label %loop
loop:
  %less = icmp slt i32 %n, 4                 ; expect: attribute(%less, "slt", "")
  br i1 %less, label %loop, label %done, !llvm.loop !2
  ; expect: attribute(@above, "llvm.loop", Text), contains("llvm.loop.unroll.disable", Text)
done:
  switch i1 true, label %end [ i1 false, label %end ]  ; expect-not: attribute(@+0, _, _)
end:
  ret void                                   ; expect-not: attribute(@+0, _, _)
}

attributes #0 = { alignstack=8 memory(argmem: readwrite) "amdgpu-flat-work-group-size"="1,256" }
attributes #1 = { cold }
!0 = !{i32 64, i32 1, i32 1}
!1 = !{i32 1}
!2 = distinct !{!2, !3}
!3 = !{!"llvm.loop.unroll.disable"}
