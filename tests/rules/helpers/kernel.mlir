gpu.module @device {
  // expect: attribute(@k, "gpu.kernel", ""), attribute(@k, "known_block_size", "array<i32: 64, 1, 1>")
  // expect: 2 = count : { attribute(@k, _, _) }
  gpu.func @k(%a: memref<i32> {llvm.noalias}) kernel attributes {known_block_size = array<i32: 64, 1, 1>} {
    affine.for %i = 0 to 8 {
      %id = gpu.thread_id x        // expect: loop_invariant(%id, _)
      %x = memref.load %a[] : memref<i32>  // expect: clobbered_in(%x, _)
      gpu.barrier {my.phase = 1}   // expect: attribute(@+0, "my.phase", "1"), 1 = count : { attribute(@+0, _, _) }
    }
    gpu.return
  }
}
