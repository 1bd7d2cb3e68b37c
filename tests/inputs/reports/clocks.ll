; Three clock reads, among accesses of known and of unknown width. For gfx1100 and later.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @timed(ptr addrspace(1) %in, ptr addrspace(1) %out, ptr addrspace(8) %texels) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %start = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)
  %from = getelementptr i16, ptr addrspace(1) %in, i32 %lane
  %short = load i16, ptr addrspace(1) %from
  %middle = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)
  %texel = call float @llvm.amdgcn.struct.ptr.buffer.load.format.f32(ptr addrspace(8) %texels, i32 %lane, i32 0, i32 0, i32 0)
  call void @llvm.amdgcn.struct.ptr.buffer.store.format.f32(float %texel, ptr addrspace(8) %texels, i32 %lane, i32 4, i32 0, i32 0)
  %end = call i32 @llvm.amdgcn.s.sendmsg.rtn.i32(i32 131)
  %wide = zext i16 %short to i32
  %a = insertelement <4 x i32> poison, i32 %start, i32 0
  %b = insertelement <4 x i32> %a, i32 %middle, i32 1
  %c = insertelement <4 x i32> %b, i32 %end, i32 2
  %d = insertelement <4 x i32> %c, i32 %wide, i32 3
  %to = getelementptr <4 x i32>, ptr addrspace(1) %out, i32 %lane
  store <4 x i32> %d, ptr addrspace(1) %to
  ret void
}
