memref.global constant @table : memref<4xi32> = dense<1>
func.func private @outside()

func.func @values(%n: index, %m: memref<?xindex>, %c: i1) {
  %zero = arith.constant 0 : index
  scf.for %i = %zero to %n step %n {
    scf.for %j = %zero to %n step %n {
      // expect: innermost_loop(%x, L), loop_invariant(%n, L), loop_invariant(%zero, L), loop_invariant(%i, L)
      %share = arith.divsi %n, %i : index   // expect: loop_invariant(%share, scf.for@-2), !loop_invariant(%share, scf.for@-3)
      %size = memref.dim %m, %zero : memref<?xindex>  // expect: 2 = count : { loop_invariant(%size, _) }
      %g = memref.get_global @table : memref<4xi32>   // expect: 2 = count : { loop_invariant(%g, _) }
      %moving = arith.addi %share, %j : index         // expect-not: loop_invariant(%moving, _); loop_invariant(%j, _)
      %x = memref.load %m[%zero] : memref<?xindex>    // expect-not: loop_invariant(%x, _)
      %room = memref.alloca() : memref<4xi32>         // expect: loop_depth(%room, 2), !loop_invariant(%room, _)
      %odd = "arith.unheard_of"(%n) : (index) -> index  // expect-not: loop_invariant(%odd, _)
    }
  }
  // expect-not: loop_variant(V, _), !result(_, _, V), !block_argument(_, _, V)
  scf.if %c {  // expect-not: loop_invariant(_, @+0); loop_variant(_, @+0)
    %once = memref.alloca() : memref<i32>  // expect: loop_depth(%once, 0)
    %read = memref.load %once[] : memref<i32>
  }
  return
}

func.func @other_loops(%n: index, %m: memref<?xindex>) {
  %one = arith.constant 1 : index
  // expect-not: loop_invariant(%n, L), loop_op(L, Op), !function_of(Op, @other_loops)
  scf.parallel (%lane) = (%one) to (%n) step (%one) {  // expect: loop_invariant(%twice, @+0), !loop_invariant(%next, @+0)
    %twice = arith.addi %n, %n : index
    %next = arith.addi %lane, %one : index
  }
  scf.forall (%item) in (4) {  // expect: invariant_address(%same, @+0), !invariant_address(%own, @+0)
    %same = memref.load %m[%one] : memref<?xindex>
    %own = memref.load %m[%item] : memref<?xindex>
  }
  %r:2 = scf.while (%k = %one) : (index) -> (index, index) {
    // expect: loop_invariant(%bound, scf.while@above), !loop_invariant(%counter, scf.while@above)
    %more = arith.cmpi slt, %k, %n : index
    scf.condition(%more) %k, %n : index, index
  } do {
  ^body(%counter: index, %bound: index):
    %on = arith.addi %counter, %bound : index
    scf.yield %on : index
  }
  return
}

func.func @addresses(%a: memref<8x8xf32> {llvm.noalias}, %b: memref<8x8xf32>, %c: memref<8x8xf32>, %k: index) {
  affine.for %i = 0 to 8 {
    %x = affine.load %a[symbol(%k), 1] : memref<8x8xf32>  // expect: invariant_address(%x, L), !clobbered_in(%x, L)
    %y = affine.load %c[0, 0] : memref<8x8xf32>           // expect: invariant_address(%y, L), clobbered_in(%y, L)
    %z = affine.load %a[0, %i] : memref<8x8xf32>          // expect-not: invariant_address(%z, _)
    %v = vector.load %a[%k, %i] : memref<8x8xf32>, vector<2xf32>  // expect-not: invariant_address(%v, _)
    vector.store %v, %b[%k, %k] : memref<8x8xf32>, vector<2xf32>  // expect: invariant_address(@+0, _), !addressed_by(@+0, %v)
    %row = memref.subview %a[%i, 0] [1, 8] [1, 1] : memref<8x8xf32> to memref<8xf32, strided<[1], offset: ?>>
    %w = memref.load %row[%k] : memref<8xf32, strided<[1], offset: ?>>  // expect-not: invariant_address(%w, _)
  }
  %after = memref.load %a[%k, %k] : memref<8x8xf32>       // expect-not: invariant_address(%after, _)
  return
}

func.func @clobbers(%a: memref<i32>, %k: index) {
  %room = memref.alloca() : memref<i32>
  %g = memref.get_global @table : memref<4xi32>
  affine.for %i = 0 to 8 {
    %x = memref.load %a[] : memref<i32>       // expect: clobbered_in(%x, _)
    %y = memref.load %room[] : memref<i32>    // expect-not: clobbered_in(%y, _)
    %z = memref.load %g[%k] : memref<4xi32>   // expect-not: clobbered_in(%z, _)
    func.call @outside() : () -> ()
  }
  return
}

// flags: --ignore cannot-lower --ignore race-unchecked
