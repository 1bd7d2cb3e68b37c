module attributes {llvm.data_layout = "e-p:64:64"} {
  func.func @f(%x: !llvm.ptr {llvm.noalias}, %y: !llvm.ptr, %n: i64) {
    %c0 = arith.constant 0 : i64
    %c1 = arith.constant 1 : i64
    scf.for %i = %c0 to %n step %c1 : i64 {  // expect: independent_iterations(@+0)
      %p = llvm.getelementptr %x[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      %v = llvm.load %p : !llvm.ptr -> f32
      %q = llvm.getelementptr %y[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      llvm.store %v, %q : f32, !llvm.ptr
    }
    scf.for %i = %c0 to %n step %c1 : i64 {  // expect-not: independent_iterations(@+0)
      %q = llvm.getelementptr %y[%i] : (!llvm.ptr, i64) -> !llvm.ptr, f32
      llvm.store %i, %q : i64, !llvm.ptr
    }
    return
  }
}
