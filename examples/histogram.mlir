// Adds to counts how often each byte is in data. A workgroup counts in its own memory first. Any grid will do.
!bins = memref<256xi32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @histogram(%data: memref<?xi8>, %counts: memref<256xi32>)
      workgroup(%bins: !bins) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %zero = arith.constant 0 : i32
    %one = arith.constant 1 : i32
    %own = gpu.thread_id x
    %first = gpu.global_id x
    %size = gpu.block_dim x
    %groups = gpu.grid_dim x
    %stride = arith.muli %size, %groups : index
    %n = memref.dim %data, %c0 : memref<?xi8>
    memref.store %zero, %bins[%own] : !bins
    gpu.barrier
    scf.for %i = %first to %n step %stride {
      %byte = memref.load %data[%i] : memref<?xi8>
      %bin = arith.index_castui %byte : i8 to index
      %old = memref.atomic_rmw addi %one, %bins[%bin] : (i32, !bins) -> i32
    }
    gpu.barrier
    %count = memref.load %bins[%own] : !bins
    %before = memref.atomic_rmw addi %count, %counts[%own] : (i32, memref<256xi32>) -> i32
    gpu.return
  }
}
