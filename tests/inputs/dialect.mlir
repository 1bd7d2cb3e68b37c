#map = affine_map<(d0) -> (d0)>
module attributes {llvm.data_layout = "e-p:32:32"} {
  dataflow.graph private @scalars(%start: none, %n: i32, %p: !llvm.ptr, %m: memref<?xi32> {llvm.noalias}) -> i32 attributes {input_segments = array<i32: 2, 0, 1>, result_segments = array<i32: 1, 0, 0>} {
    %at = dataflow.constant %start {const_value = 0 : index, id = #dataflow.entity_id<3>} : index
    %iv, %phase = dataflow.stream %n, %n, %n step shl while ule : i32
    %ring = dataflow.carry %phase, %n, %iv : i32
    %held = dataflow.invariant %phase, %n : i32
    %more, %inside = dataflow.gate %phase, %held : i32
    %lane:2 = dataflow.demux %phase, %ring : (i1, i32) -> (i32, i32)
    %either = dataflow.mux %more, %lane#1, %inside : (i1, i32, i32) -> i32
    %x, %read = dataflow.load %m[%at] %start {contract = #dataflow.atomic_access<ordering = acquire, sync_scope = <system>, source_alignment_bytes = 4>} : memref<?xi32>
    %y, %through = dataflow.load %m[%p] %start : memref<?xi32>, !llvm.ptr
    %saved = dataflow.store %m[%at] %p %start {contract = #dataflow.plain_access<is_volatile = true>} : memref<?xi32>, index, !llvm.ptr
    %old, %updated = dataflow.atomic_rmw %m[%at] %x %saved {contract = #dataflow.rmw_contract<kind = umax, access = <ordering = monotonic, sync_scope = <system>, source_alignment_bytes = 4, is_volatile = true>>} : memref<?xi32>
    %seen, %ok, %swapped = dataflow.cmpxchg %m[%at] %old %y %updated {contract = #dataflow.cmpxchg_contract<success_ordering = acq_rel, failure_ordering = seq_cst, sync_scope = <single_thread>, source_alignment_bytes = 4, weak = true>} : memref<?xi32> -> i1
    %fenced = dataflow.fence %read {contract = #dataflow.fence_contract<ordering = release, sync_scope = <system>>}
    %end:2 = dataflow.sync %fenced, %seen {scope = #dataflow.sync_scope<target, "gpu", "block">} : (none, i32) -> (none, i32)
    dataflow.graph.return %end#0, %end#1 : none, i32
  }
  dataflow.graph private @groups(%start: none, %x: i8, %m: memref<?xi32>) -> (i8, memref<?xi32>) attributes {input_segments = array<i32: 0, 1, 1>, result_segments = array<i32: 0, 1, 1>} {
    %vector, %lanes, %more = dataflow.parallelize %x, %again : (i8, i1) -> (vector<2xi8>, vector<2xi1>, i1)
    %bits = dataflow.pack %vector : vector<2xi8> -> i16
    %same = dataflow.unpack %bits : i16 -> vector<2xi8>
    %y, %again = dataflow.serialize %same, %lanes, %more : (vector<2xi8>, vector<2xi1>, i1) -> (i8, i1)
    dataflow.graph.return values() streams(%y : i8) memories(%m : memref<?xi32>) complete(%start : none)
  }
  dataflow.thread private @worker domain(#dataflow.thread_domain<dense>)(%p: !llvm.ptr {llvm.noalias}, %in: !dataflow.channel<i8>, %out: !dataflow.channel<i8>) ctrl (%go: none) iv (%row: index) attributes {note} {
    %m = dataflow.memory.service %p : !llvm.ptr -> memref<?xi32>
    %kept, %done = dataflow.graph.launch @groups deps(%go) values() stream_inputs(%in source_map #map) memories(%m) stream_outputs(%out) : (none, !dataflow.channel<i8>, memref<?xi32>, !dataflow.channel<i8>) -> (memref<?xi32>, none)
    dataflow.graph.wait %done : none
    %message = dataflow.channel.receive %in : !dataflow.channel<i8>
    dataflow.channel.send %out, %message : !dataflow.channel<i8>
    dataflow.thread.yield %done : none
  }
  dataflow.thread private @queue domain(#dataflow.thread_domain<dynamic_work, work_item_arg = 0>)(%item: i32) ctrl (%go: none) {
    dataflow.thread.yield
  }
  func.func @host(%p: !llvm.ptr, %item: i32, %made: !dataflow.thread_token) {
    %four = arith.constant 4 : index
    %negative = arith.constant -1 : index
    %pipe = dataflow.channel.create : !dataflow.channel<i8>
    %first = dataflow.thread.launch @worker(%p, %pipe, %pipe) grid(%four) : (!llvm.ptr, !dataflow.channel<i8>, !dataflow.channel<i8>) -> !dataflow.thread_token
    %second = dataflow.thread.launch @queue(%item) wait(%first) : (i32) -> !dataflow.thread_token
    dataflow.thread.wait %first, %second : !dataflow.thread_token, !dataflow.thread_token
    func.return
  }
}
