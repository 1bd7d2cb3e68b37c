func.func @f(%x: f32) {
  %single = arith.constant 2.5 : f32                   // expect: float_constant(%single, 2.5), !integer_constant(%single, _)
  %half = arith.constant -0.5 : f16                    // expect: float_constant(%half, -0.5)
  %tenth = arith.constant 0.1 : f32                    // expect: float_constant(%tenth, N), N > 0.1, N < 0.1000001
  %endless = arith.constant 0xFF80 : bf16              // expect: float_constant(%endless, N), N < 0.0, N = 2.0 * N
  %splat = arith.constant dense<1.5> : vector<4xf64>   // expect: float_constant(%splat, 1.5)
  %mixed = arith.constant dense<[1.5, 2.0]> : vector<2xf32>  // expect-not: float_constant(%mixed, _)
  %sum = arith.addf %single, %single : f32             // expect-not: float_constant(%sum, _); float_constant(%x, _)
  %byte = arith.constant 255 : i8                      // expect: integer_constant(%byte, -1), !float_constant(%byte, _)
  %true = arith.constant true                          // expect: integer_constant(%true, 1)
  %size = arith.constant 7 : index                     // expect: integer_constant(%size, 7)
  %fours = arith.constant dense<4> : vector<2xi32>     // expect: integer_constant(%fours, 4)
  %huge = arith.constant 18446744073709551616 : i128   // expect-not: integer_constant(%huge, _)
  return
}
