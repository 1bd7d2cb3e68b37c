func.func @f(%n: index, %c: i1) {
  %first = arith.addi %n, %n : index        // expect: dominates(%first, %first), dominates(%first, %inner), dominates(%first, %last)
  scf.for %i = %n to %n step %n {           // expect: dominates(@+0, %inner), dominates(@+0, %last), innermost_loop(%inner, @+0)
    scf.if %c {                             // expect: loop_op(scf.for@-1, scf.for@-1), !loop_op(_, @+0)
      %inner = arith.addi %n, %n : index    // expect-not: dominates(%inner, %other); dominates(%inner, %last)
    } else {
      %other = arith.addi %n, %n : index
    }
  }
  scf.while : () -> () {
    %tested = arith.addi %n, %n : index     // expect: dominates(%tested, %body), dominates(%tested, %last), loop_depth(%tested, 1)
    scf.condition(%c)
  } do {
    %body = arith.addi %n, %n : index       // expect-not: dominates(%body, %tested); dominates(%body, %last)
    scf.yield
  }
  %last = arith.addi %n, %n : index         // expect-not: dominates(%last, %first); dominates(%last, @g::%apart)
  return
}
func.func @g(%n: index) {
  %apart = arith.addi %n, %n : index
  return
}
