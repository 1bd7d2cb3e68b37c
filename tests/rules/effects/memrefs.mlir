// The effects of MLIR's ops on memrefs.

func.func @scalars(%a: memref<8xf32>, %b: memref<8xf64>, %i: index) {
  %x = memref.load %a[%i] : memref<8xf32>
  // expect: effect(%x, "read"), access(%x, "read", %a), is_memory_access(%x), effect_bytes(%x, "read", 4)
  // expect-not: effect(%x, "write")
  // expect-not: access(%x, _, Other), Other != %a
  %wide = arith.extf %x : f32 to f64
  // expect-not: effect(%wide, _); is_memory_access(%wide)
  memref.store %wide, %b[%i] : memref<8xf64>
  // expect: effect(@above, "write"), access(@above, "write", %b), effect_bytes(@above, "write", 8)
  // expect-not: effect(@above, "read")
  // expect-not: access(@above, _, Other), Other != %b
  return  // expect-not: effect(@+0, _)
}

// An update reads and writes, where a load only reads.
func.func @atomic(%a: memref<8xi32>, %i: index, %v: i32) {
  %old = memref.atomic_rmw addi %v, %a[%i] : (i32, memref<8xi32>) -> i32
  // expect: access(%old, "read", %a), access(%old, "write", %a)
  // expect: effect_bytes(%old, "read", 4), effect_bytes(%old, "write", 4)
  // expect-not: access(%old, _, %v)
  return
}

func.func @vectors(%a: memref<8xf32>, %i: index) {
  %v = vector.load %a[%i] : memref<8xf32>, vector<4xf32>
  // expect: effect_bytes(%v, "read", 16)
  // expect-not: effect_bytes(%v, _, 4)
  return
}

// Making a view or asking for a size touches nothing. An access is to the view that it names.
func.func @views(%a: memref<?xf32>, %i: index) {
  %view = memref.subview %a[2] [4] [1] : memref<?xf32> to memref<4xf32, strided<[1], offset: 2>>
  // expect-not: effect(%view, _)
  %zero = arith.constant 0 : index
  %size = memref.dim %a, %zero : memref<?xf32>
  // expect-not: effect(%size, _)
  %x = memref.load %view[%i] : memref<4xf32, strided<[1], offset: 2>>
  // expect: access(%x, "read", %view)
  // expect-not: access(%x, _, %a)
  return
}

// The effect is that of the op inside, and not of the loop.
func.func @loop(%a: memref<8xf32>, %v: f32) {
  affine.for %i = 0 to 8 {  // expect-not: effect(@+0, _)
    affine.store %v, %a[%i] : memref<8xf32>  // expect: access(@+0, "write", %a)
  }
  return
}

// An op that no table covers may do anything, but is not counted as traffic.
func.func @unknown(%a: memref<8xf32>) {
  "other.op"(%a) : (memref<8xf32>) -> ()
  // expect: effect(@above, "read"), effect(@above, "write")
  // expect-not: is_memory_access(@above); effect_bytes(@above, _, _)
  return
}

// flags: --ignore cannot-lower
