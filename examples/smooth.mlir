// Writes the three-point average of %samples to %smooth, and returns the largest average.
func.func @smooth(%samples: memref<?xf32>, %smooth: memref<?xf32>) -> f32 {
  %c0 = arith.constant 0 : index
  %zero = arith.constant 0.0 : f32
  %three = arith.constant 3.0 : f32
  %n = memref.dim %smooth, %c0 : memref<?xf32>
  %peak = affine.for %i = 0 to %n iter_args(%best = %zero) -> (f32) {
    %left = affine.load %samples[%i] : memref<?xf32>
    %middle = affine.load %samples[%i + 1] : memref<?xf32>
    %right = affine.load %samples[%i + 2] : memref<?xf32>
    %pair = arith.addf %left, %middle : f32
    %sum = arith.addf %pair, %right : f32
    %mean = arith.divf %sum, %three : f32
    affine.store %mean, %smooth[%i] : memref<?xf32>
    %higher = arith.maxnumf %best, %mean : f32
    affine.yield %higher : f32
  }
  return %peak : f32
}
