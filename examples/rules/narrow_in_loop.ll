target triple = "amdgcn-amd-amdhsa"

define void @widen(ptr addrspace(1) %bytes, ptr addrspace(8) inreg %halves, ptr addrspace(3) %tile, i32 %n) {
entry:
  %first = load i8, ptr addrspace(1) %bytes
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %at = getelementptr i8, ptr addrspace(1) %bytes, i32 %i
  %word = load i32, ptr addrspace(1) %at
  %slot = getelementptr i8, ptr addrspace(3) %tile, i32 %word
  store i8 %first, ptr addrspace(3) %slot
  ; expected-warning @+1 {{a loop reads only 1 byte at a time}}
  %x = load i8, ptr addrspace(1) %at
  %wide = zext i8 %x to i16
  ; expected-warning @+1 {{a loop writes only 2 bytes at a time}}
  call void @llvm.amdgcn.raw.ptr.buffer.store(i16 %wide, ptr addrspace(8) %halves, i32 %i, i32 0, i32 0)
  %next = add i32 %i, 4
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %end
end:
  ret void
}
