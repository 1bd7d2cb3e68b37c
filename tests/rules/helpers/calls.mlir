func.func private @outside(memref<4xi32>)
func.func private @inlined(%m: memref<4xi32>) {
  return
}
func.func @f(%a: memref<4xi32>, %shared: memref<4xi32, 3>, %i: index) {  // expect: escapes(%a)
  %given = memref.alloca() : memref<4xi32>             // expect: escapes(%given)
  %kept = memref.alloca() : memref<4xi32>              // expect-not: escapes(%kept)
  func.call @outside(%given) : (memref<4xi32>) -> ()   // expect: calls(@+0, "outside")
  func.call @inlined(%kept) : (memref<4xi32>) -> ()    // expect-not: calls(_, "inlined")
  %x = memref.load %a[%i] : memref<4xi32>              // expect: memory_space(%x, "global")
  %y = memref.load %kept[%i] : memref<4xi32>           // expect: memory_space(%y, "scratch"), !memory_space(%y, "global")
  %z = memref.load %shared[%i] : memref<4xi32, 3>      // expect: memory_space(%z, "lds")
  return
}

// flags: --ignore race-unchecked
