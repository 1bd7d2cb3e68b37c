func.func @tenth(%x: f32) -> f32 {
  %tenth = arith.constant 0.1 : f64
  %wide = arith.extf %x : f32 to f64
  // expected-warning @+1 {{a literal makes this an operation on doubles}}
  %product = arith.mulf %wide, %tenth : f64
  %y = arith.truncf %product : f64 to f32
  return %y : f32
}

// The sum is a double on purpose.
func.func @sum_of_tenths(%data: memref<64xf32>, %start: f64) -> f32 {
  %tenth = arith.constant 0.1 : f64
  %sum = affine.for %i = 0 to 64 iter_args(%so_far = %start) -> f64 {
    %x = affine.load %data[%i] : memref<64xf32>
    %wide = arith.extf %x : f32 to f64
    %product = arith.mulf %wide, %tenth : f64
    %next = arith.addf %so_far, %product : f64
    affine.yield %next : f64
  }
  %y = arith.truncf %sum : f64 to f32
  return %y : f32
}
