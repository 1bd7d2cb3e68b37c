func.func @f(%g: memref<i32, 1>, %l: memref<i32, 3>, %w: memref<i32, #gpu.address_space<workgroup>>, %d: memref<i32>,
             %odd: memref<i32, 9>) {
  %a = memref.load %g[] : memref<i32, 1>  // expect: effect_space(%a, "read", "global")
  %b = memref.load %l[] : memref<i32, 3>  // expect: effect_space(%b, "read", "lds")
  %c = memref.load %w[] : memref<i32, #gpu.address_space<workgroup>>  // expect: effect_space(%c, "read", "lds")
  %e = memref.load %d[] : memref<i32>     // expect: effect_space(%e, "read", "default")
  // expect: may_alias(%l, %w), may_alias(%d, %l), may_alias(%d, %g), may_alias(%odd, %l)
  // expect-not: may_alias(%g, %l); may_alias(%g, %w)
  return
}
