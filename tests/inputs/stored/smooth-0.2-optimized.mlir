module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<index, 64 : i64>>} {
  dataflow.graph private @smooth(%start: none, %samples.0: index {loomlog.argument = 0 : i64, loomlog.dynamic = 0 : i64}, %smooth.0: index {loomlog.argument = 1 : i64, loomlog.dynamic = 0 : i64}, %samples: memref<?xf32> {llvm.noalias, loomlog.argument = 0 : i64}, %smooth: memref<?xf32> {llvm.noalias, loomlog.argument = 1 : i64}) -> (f32 {loomlog.result = 0 : i64}) attributes {input_segments = array<i32: 2, 0, 2>, loomlog.function, result_segments = array<i32: 1, 0, 0>} {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0.000000e+00 : f32
    %three = arith.constant 3.000000e+00 : f32
    %c0.1 = arith.constant 0 : index
    %c1.1 = arith.constant 1 : index
    %c0.2 = arith.index_cast %c0.1 : index to i64
    %smooth.1 = arith.index_cast %smooth.0 : index to i64
    %c1.2 = arith.index_cast %c1.1 : index to i64
    %iv.1, %phase.1 = dataflow.stream %c0.2, %smooth.1, %c1.2 step add while slt : i64
    %i = arith.index_cast %iv.1 : i64 to index
    %e.1 = dataflow.carry %phase.1, %start, %e.2#1 : none
    %g.1 = dataflow.carry %phase.1, %start, %g.7#0 : none
    %g.2 = dataflow.carry %phase.1, %start, %g.8#0 : none
    %best.1 = dataflow.carry %phase.1, %zero, %higher : f32
    %e.2:2 = dataflow.demux %phase.1, %e.1 : (i1, none) -> (none, none)
    %g.3:2 = dataflow.demux %phase.1, %g.1 : (i1, none) -> (none, none)
    %g.4:2 = dataflow.demux %phase.1, %g.2 : (i1, none) -> (none, none)
    %peak, %best = dataflow.demux %phase.1, %best.1 : (i1, f32) -> (f32, f32)
    %left, %done.1 = dataflow.load %samples[%i] %e.2#1 : memref<?xf32>
    %g.5:2 = dataflow.sync %g.3#1, %done.1 : (none, none) -> (none, none)
    %c1.3 = dataflow.constant %e.2#1 {const_value = 1 : index} : index
    %addi.1 = arith.addi %i, %c1.3 : index
    %middle, %done.2 = dataflow.load %samples[%addi.1] %e.2#1 : memref<?xf32>
    %g.6:2 = dataflow.sync %g.5#0, %done.2 : (none, none) -> (none, none)
    %c2.1 = dataflow.constant %e.2#1 {const_value = 2 : index} : index
    %addi.2 = arith.addi %i, %c2.1 : index
    %right, %done.3 = dataflow.load %samples[%addi.2] %e.2#1 : memref<?xf32>
    %g.7:2 = dataflow.sync %g.6#0, %done.3 : (none, none) -> (none, none)
    %pair = arith.addf %left, %middle : f32
    %sum = arith.addf %pair, %right : f32
    %three.1 = dataflow.invariant %phase.1, %three : f32
    %three.2:2 = dataflow.demux %phase.1, %three.1 : (i1, f32) -> (f32, f32)
    %mean = arith.divf %sum, %three.2#1 : f32
    %done.4 = dataflow.store %smooth[%i] %mean %e.2#1 : memref<?xf32>
    %g.8:2 = dataflow.sync %g.4#1, %done.4 : (none, none) -> (none, none)
    %higher = arith.maxnumf %best, %mean : f32
    %e.3:2 = dataflow.sync %e.2#0, %three.2#0 : (none, f32) -> (none, f32)
    %finished.1:3 = dataflow.sync %e.3#0, %g.3#0, %g.4#0 : (none, none, none) -> (none, none, none)
    %result.1:2 = dataflow.sync %finished.1#0, %peak : (none, f32) -> (none, f32)
    dataflow.graph.return %result.1#0, %result.1#1 : none, f32
  }
}
