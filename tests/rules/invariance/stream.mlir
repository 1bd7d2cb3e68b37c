dataflow.graph private @g(%start: none, %n: i32, %items: i32)
    attributes {input_segments = array<i32: 1, 1, 0>, result_segments = array<i32: 0, 0, 0>} {
  %i, %phase = dataflow.stream %n, %n, %n step add while slt : i32
  %again = dataflow.invariant %phase, %n : i32
  %same = arith.addi %again, %again : i32   // expect: loop_invariant(%same, _), loop_depth(%same, 1)
  %other = arith.addi %again, %items : i32  // expect-not: loop_invariant(%other, _); loop_invariant(%items, _)
  dataflow.graph.return %start : none
}

// flags: --ignore not-finalized
