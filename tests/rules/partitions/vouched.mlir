// The first function of `roots.mlir`, where the user vouches for every argument.
// flags: --assume-noalias

func.func @arguments(%a: memref<f32>, %b: memref<f32>) {
  %x = memref.load %a[] : memref<f32>
  memref.store %x, %b[] : memref<f32>
  // expect: partition(%a, %a), partition(%b, %b), affects(@above, "write", %b)
  // expect-not: partition(%b, %a); affects(@above, _, %a)
  return
}
