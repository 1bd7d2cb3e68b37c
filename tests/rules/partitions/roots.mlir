// Which roots of MLIR share a partition.

// The caller may bind two arguments to one buffer, unless it vouches for one of them.
func.func @arguments(%a: memref<f32>, %b: memref<f32>, %apart: memref<f32> {llvm.noalias}, %idle: memref<f32>) {
  %x = memref.load %a[] : memref<f32>
  // expect: affects(%x, "read", %a)
  // expect-not: affects(%x, "write", _); affects(%x, _, %apart)
  memref.store %x, %b[] : memref<f32>
  // expect: partition(%a, %a), partition(%b, %a), affects(@above, "write", %a)
  // expect-not: partition(_, %b)
  memref.store %x, %apart[] : memref<f32>
  // expect: partition(%apart, %apart), affects(@above, "write", %apart)
  // expect-not: partition(%apart, %a); affects(@above, _, %a)
  // expect-not: partition(%idle, _)
  return
}

func.func @allocations(%a: memref<f32>) {
  %first = memref.alloc() : memref<f32>
  %second = memref.alloca() : memref<f32>
  %x = memref.load %a[] : memref<f32>
  memref.store %x, %first[] : memref<f32>
  memref.store %x, %second[] : memref<f32>
  // expect: partition(%a, %a), partition(%first, %first), partition(%second, %second)
  // expect-not: partition(%first, P), partition(Other, P), Other != %first
  return
}

// A view has no partition of its own.
func.func @views(%a: memref<8xf32> {llvm.noalias}, %i: index) {
  %view = memref.cast %a : memref<8xf32> to memref<?xf32>
  %x = memref.load %view[%i] : memref<?xf32>
  // expect: affects(%x, "read", %a)
  // expect-not: partition(%view, _); affects(%x, _, %view)
  return
}

// An unknown op is in every partition of its function, and in one more for what the function cannot name.
func.func @unknown(%a: memref<f32> {llvm.noalias}, %b: memref<f32>) {
  %x = memref.load %a[] : memref<f32>
  // expect-not: affects(%x, _, %b); affects(%x, _, @unknown)
  %y = memref.load %b[] : memref<f32>
  "other.op"() : () -> ()
  // expect: affects(@above, "write", %a), affects(@above, "write", %b), affects(@above, "write", @unknown)
  // expect-not: affects(@above, _, @arguments::%a)
  return
}

// flags: --ignore cannot-lower
