target triple = "amdgcn-amd-amdhsa"

define void @count(ptr addrspace(1) %total, ptr addrspace(8) inreg %buffer, ptr addrspace(3) %partial, i32 %n) {
entry:
  br label %rows
rows:
  %i = phi i32 [0, %entry], [%i.next, %row.end]
  br label %columns
columns:
  %j = phi i32 [0, %rows], [%j.next, %columns]
  ; expected-warning @+1 {{this global atomic is 2 loops deep}}
  %a = atomicrmw add ptr addrspace(1) %total, i32 %j monotonic
  ; expected-warning @+1 {{this global atomic is 2 loops deep}}
  %b = call i32 @llvm.amdgcn.raw.ptr.buffer.atomic.add(i32 %j, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
  %c = atomicrmw add ptr addrspace(3) %partial, i32 %j monotonic
  %j.next = add i32 %j, 1
  %more = icmp slt i32 %j.next, %n
  br i1 %more, label %columns, label %row.end
row.end:
  %d = atomicrmw add ptr addrspace(1) %total, i32 %c monotonic
  %i.next = add i32 %i, 1
  %again = icmp slt i32 %i.next, %n
  br i1 %again, label %rows, label %end
end:
  ret void
}
