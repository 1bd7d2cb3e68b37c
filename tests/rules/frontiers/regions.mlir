// How frontiers go into regions and come back out.

// Only the partitions that a loop touches go through it.
func.func @loop(%a: memref<8xf32>, %apart: memref<f32> {llvm.noalias}, %v: f32, %j: index) {
  memref.store %v, %apart[] : memref<f32>
  affine.for %i = 0 to 8 {
    // expect: crosses(@above, %a)
    // expect-not: crosses(@above, %apart)
    affine.store %v, %a[%i] : memref<8xf32>  // expect: frontier(@+0, %a, "read", ^scf.for@above)
  }
  %x = memref.load %a[%j] : memref<8xf32>    // expect: frontier(%x, %a, "write", scf.for@-5), waits_for(%x, @-2)
  // expect-not: frontier(%x, _, _, @-3)
  %y = memref.load %apart[] : memref<f32>    // expect: frontier(%y, %apart, "write", @-8)
  // expect-not: frontier(%y, _, _, scf.for@-8)
  return
}

// A read waits for the write of the iteration before.
func.func @carried(%a: memref<f32>) {
  affine.for %i = 0 to 8 {
    %x = memref.load %a[] : memref<f32>
    memref.store %x, %a[] : memref<f32>  // expect: waits_across(@-2, %x, @+0), waits_for(@+0, %x)
  }
  return
}

// With no write in the loop, its iterations do not wait for each other.
func.func @only_reads(%a: memref<f32>) {
  affine.for %i = 0 to 8 {               // expect-not: waits_across(@+0, _, _)
    %x = memref.load %a[] : memref<f32>  // expect-not: waits_for(%x, _)
  }
  return
}

// What follows a branch waits for either arm, but one arm does not wait for the other.
func.func @branch(%a: memref<f32>, %which: i1, %v: f32) {
  scf.if %which {
    memref.store %v, %a[] : memref<f32>
  } else {
    memref.store %v, %a[] : memref<f32>  // expect-not: must_precede(@-2, @+0)
  }
  %x = memref.load %a[] : memref<f32>    // expect: waits_for(%x, @-4), waits_for(%x, @-2)
  return
}

func.func @nest(%a: memref<f32> {llvm.noalias}, %b: memref<f32>, %which: i1) {
  affine.for %i = 0 to 8 {  // expect: crosses(@+0, %a), crosses(@+0, %b)
    %x = memref.load %b[] : memref<f32>
    scf.if %which {         // expect: crosses(scf.if@+0, %a)
      // expect-not: crosses(scf.if@above, %b)
      memref.store %x, %a[] : memref<f32>
    }
  }
  return
}
