// flags: --lowered
func.func @f(%a: memref<64xindex> {llvm.noalias}, %b: memref<64xindex>, %n: index) {
  affine.for %i = 0 to 8 {
    affine.for %j = 0 to 8 {
      %twice = arith.addi %n, %n : index  // expect: 2 = count : { loop_invariant(%twice, _) }
      %row = arith.addi %i, %twice : index
      // expect: innermost_loop(%row, L), loop_invariant(%row, L), 1 = count : { loop_invariant(%row, _) }
      %x = memref.load %a[%row] : memref<64xindex>
      // expect: loop_depth(%x, 2), innermost_loop(%x, L), invariant_address(%x, L), !clobbered_in(%x, _)
      %y = memref.load %b[%j] : memref<64xindex>  // expect-not: invariant_address(%y, _); loop_invariant(%y, _)
      %sum = arith.addi %x, %y : index            // expect: depends_on(%sum, %n), !depends_on(%y, %n)
      memref.store %sum, %b[%j] : memref<64xindex>
      // expect-not: depends_on(%y, %sum); dominates(_, _)
      // expect-not: event(V), loop_invariant(V, _)
    }
  }
  return
}
