; out[lane] += rows[row][lane] for each row, through memory, with buffer intrinsics.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @accumulate(ptr addrspace(1) noalias %rows, ptr addrspace(1) noalias %out, i32 %count) {
entry:
  %from = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %rows, i16 0, i64 1048576, i32 159744)
  %to = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) %out, i16 0, i64 4096, i32 159744)
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %offset = shl i32 %lane, 2
  br label %test

test:
  %row = phi i32 [ 0, %entry ], [ %next, %body ]
  %more = icmp slt i32 %row, %count
  br i1 %more, label %body, label %exit

body:
  %start = shl i32 %row, 12
  %term = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %from, i32 %offset, i32 %start, i32 0)
  %before = call float @llvm.amdgcn.raw.ptr.buffer.load.f32(ptr addrspace(8) %to, i32 %offset, i32 0, i32 0)
  %after = fadd float %before, %term
  call void @llvm.amdgcn.raw.ptr.buffer.store.f32(float %after, ptr addrspace(8) %to, i32 %offset, i32 0, i32 0)
  %next = add nuw nsw i32 %row, 1
  br label %test

exit:
  ret void
}
