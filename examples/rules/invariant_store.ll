target triple = "amdgcn-amd-amdhsa"

define void @unrolled(ptr addrspace(8) inreg %out, i32 %n) {
entry:
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  ; expected-warning @+1 {{every iteration stores to the same address}}
  call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %i, ptr addrspace(8) %out, i32 0, i32 0, i32 0)
  %odd = add i32 %i, 1
  call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %odd, ptr addrspace(8) %out, i32 0, i32 0, i32 0)
  %next = add i32 %i, 2
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}

; Each of these stores is there to be seen.
define void @progress(ptr addrspace(1) %done, i1 %more) {
entry:
  br label %marked
marked:
  store volatile i32 1, ptr addrspace(1) %done
  store atomic i32 2, ptr addrspace(1) %done monotonic, align 4
  br i1 %more, label %marked, label %waits
waits:
  store i32 3, ptr addrspace(1) %done
  call void @llvm.amdgcn.s.barrier()
  br i1 %more, label %waits, label %calls
calls:
  store i32 4, ptr addrspace(1) %done
  call void @step()
  br i1 %more, label %calls, label %end
end:
  ret void
}

define void @step() {
  ret void
}
