// c = a * b, in tiles of 16 by 16 that pass through workgroup memory. Every extent is a multiple of 16.
// Launch a workgroup for each tile of c: x counts columns, and y rows.
!tile = memref<16x16xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @matmul(%a: memref<?x?xf32>, %b: memref<?x?xf32>, %c: memref<?x?xf32>)
      workgroup(%a_tile: !tile, %b_tile: !tile) kernel attributes {known_block_size = array<i32: 16, 16, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c16 = arith.constant 16 : index
    %zero = arith.constant 0.0 : f32
    %x = gpu.thread_id x
    %y = gpu.thread_id y
    %column = gpu.global_id x
    %row = gpu.global_id y
    %depth = memref.dim %a, %c1 : memref<?x?xf32>
    %total = scf.for %first = %c0 to %depth step %c16 iter_args(%before = %zero) -> f32 {
      %a_column = arith.addi %first, %x : index
      %b_row = arith.addi %first, %y : index
      %from_a = memref.load %a[%row, %a_column] : memref<?x?xf32>
      %from_b = memref.load %b[%b_row, %column] : memref<?x?xf32>
      memref.store %from_a, %a_tile[%y, %x] : !tile
      memref.store %from_b, %b_tile[%y, %x] : !tile
      gpu.barrier  // the tiles are whole
      %after = scf.for %k = %c0 to %c16 step %c1 iter_args(%sum = %before) -> f32 {
        %left = memref.load %a_tile[%y, %k] : !tile
        %right = memref.load %b_tile[%k, %x] : !tile
        %product = arith.mulf %left, %right : f32
        %next = arith.addf %sum, %product : f32
        scf.yield %next : f32
      }
      gpu.barrier  // nobody needs them any more
      scf.yield %after : f32
    }
    memref.store %total, %c[%row, %column] : memref<?x?xf32>
    gpu.return
  }
}
