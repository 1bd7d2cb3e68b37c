gpu.module @device {
  gpu.func @rows(%out: memref<256xf32>) workgroup(%tile: memref<256xf32, 3>) kernel
      attributes {known_block_size = array<i32: 64, 1, 1>} {
    %four = arith.constant 4 : index
    %lane = gpu.thread_id x
    %i = arith.muli %lane, %four : index
    %x = vector.load %out[%i] {alignment = 4} : memref<256xf32>, vector<4xf32>
    // expected-warning @+1 {{these 16 bytes of LDS are aligned to only 4}}
    vector.store %x, %tile[%i] {alignment = 4} : memref<256xf32, 3>, vector<4xf32>
    %y = vector.load %tile[%i] {alignment = 16} : memref<256xf32, 3>, vector<4xf32>
    vector.store %y, %out[%i] : memref<256xf32>, vector<4xf32>
    gpu.return
  }
}
