// What an access waits for within one block.

// A read waits for the last write, and not for other reads.
func.func @reads(%a: memref<f32>, %v: f32) {
  memref.store %v, %a[] : memref<f32>
  memref.store %v, %a[] : memref<f32>
  %x = memref.load %a[] : memref<f32>
  %y = memref.load %a[] : memref<f32>
  // expect: frontier(%x, %a, "write", @-3), frontier(%y, %a, "write", @-3)
  // expect-not: frontier(%y, _, _, @-5)
  // expect: must_precede(@-6, %y)
  // expect-not: must_precede(%x, %y); frontier(%y, _, "read", _)
  return
}

// A write waits for every read since the last write, and these stand for that write.
func.func @writes(%a: memref<f32>, %v: f32) {
  %old = memref.load %a[] : memref<f32>
  memref.store %v, %a[] : memref<f32>  // expect: frontier(@+0, %a, "read", %old)
  %x = memref.load %a[] : memref<f32>
  %y = memref.load %a[] : memref<f32>
  memref.store %v, %a[] : memref<f32>
  // expect: frontier(@above, %a, "read", %x), frontier(@above, %a, "read", %y)
  // expect-not: frontier(@above, _, _, Other), Other != memref.load@-4, Other != memref.load@-3
  memref.store %v, %a[] : memref<f32>  // expect: frontier(@+0, %a, "read", @above)
  // expect-not: frontier(@above, _, _, %y)
  return
}

// Each partition has frontiers of its own, which start at the entry of the function.
func.func @partitions(%a: memref<f32>, %b: memref<f32>, %apart: memref<f32> {llvm.noalias}, %v: f32) {
  memref.store %v, %a[] : memref<f32>
  %x = memref.load %b[] : memref<f32>      // expect: waits_for(%x, @-1)
  %y = memref.load %apart[] : memref<f32>  // expect-not: waits_for(%y, _)
  // expect: frontier(%y, %apart, "write", Entry), block(Entry, @partitions, 0)
  return
  // expect: frontier(@above, %a, "read", %x), frontier(@above, %apart, "read", %y)
  // expect-not: frontier(@above, %a, _, %y)
}
