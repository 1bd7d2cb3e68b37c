func.func @leftover(%out: memref<4xf32> {llvm.noalias}, %v: f32, %i: index) -> f32 {
  %debug = memref.alloca() : memref<4xf32>
  %kept = memref.alloca() : memref<4xf32>
  // expected-warning @+1 {{nothing reads `%debug`}}
  memref.store %v, %debug[%i] : memref<4xf32>
  memref.store %v, %kept[%i] : memref<4xf32>
  memref.store %v, %out[%i] : memref<4xf32>
  %x = memref.load %kept[%i] : memref<4xf32>
  return %x : f32
}
