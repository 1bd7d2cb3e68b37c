// Each workgroup adds up 256 elements of x as a tree, and writes one element of sums.
!partial = memref<256xf32, #gpu.address_space<workgroup>>

gpu.module @kernels {
  gpu.func @reduce(%x: memref<?xf32>, %sums: memref<?xf32>)
      workgroup(%partial: !partial) kernel attributes {known_block_size = array<i32: 256, 1, 1>} {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c8 = arith.constant 8 : index
    %c128 = arith.constant 128 : index
    %zero = arith.constant 0.0 : f32
    %own = gpu.thread_id x
    %i = gpu.global_id x
    %n = memref.dim %x, %c0 : memref<?xf32>
    %inside = arith.cmpi ult, %i, %n : index
    %element = scf.if %inside -> f32 {
      %xi = memref.load %x[%i] : memref<?xf32>
      scf.yield %xi : f32
    } else {
      scf.yield %zero : f32
    }
    memref.store %element, %partial[%own] : !partial
    scf.for %level = %c0 to %c8 step %c1 {
      gpu.barrier
      %half = arith.shrui %c128, %level : index
      %adds = arith.cmpi ult, %own, %half : index
      scf.if %adds {
        %other = arith.addi %own, %half : index
        %mine = memref.load %partial[%own] : !partial
        %theirs = memref.load %partial[%other] : !partial
        %sum = arith.addf %mine, %theirs : f32
        memref.store %sum, %partial[%own] : !partial
      }
    }
    %leads = arith.cmpi eq, %own, %c0 : index
    scf.if %leads {
      %group = gpu.block_id x
      %total = memref.load %partial[%c0] : !partial
      memref.store %total, %sums[%group] : memref<?xf32>
    }
    gpu.return
  }
}
