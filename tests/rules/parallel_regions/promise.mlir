func.func @f(%at: memref<?xindex>, %m: memref<?xindex>, %n: index, %v: i32, %total: memref<i32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  scf.forall (%i) in (%n) {  // expect: independent_iterations(@+0)
    %j = memref.load %at[%i] : memref<?xindex>
    memref.store %i, %m[%j] : memref<?xindex>  // expect: independent(@+0, @+0, @-2, "parallel loop")
  }
  scf.for %i = %c0 to %n step %c1 {  // expect-not: independent_iterations(@+0)
    %j = memref.load %at[%i] : memref<?xindex>
    memref.store %i, %m[%j] : memref<?xindex>
  }
  scf.forall (%i) in (%n) {  // expect-not: independent_iterations(@+0)
    %own = memref.alloca() : memref<2xindex>
    memref.store %i, %own[%c0] : memref<2xindex>
  }
  scf.forall (%i) in (%n) {  // expect-not: independent_iterations(@+0)
    %old = memref.atomic_rmw addi %v, %total[] : (i32, memref<i32>) -> i32
  }
  return
}
