// flags: --lowered
// A branch on a loop's own condition is inside the loop, in both its lanes.
func.func @f(%m: memref<i32>, %n: i32) {
  %r = scf.while (%i = %n) : (i32) -> i32 {
    %x = memref.load %m[] : memref<i32>
    %c = arith.cmpi slt, %x, %i : i32
    scf.if %c {
    } else {
      memref.store %i, %m[] : memref<i32>  // expect: waits_across(_, dataflow.store@+0, dataflow.store@+5)
    }
    scf.condition(%c) %x : i32
  } do {
  ^bb0(%j: i32):
    memref.store %j, %m[] : memref<i32>  // expect: waits_across(_, %x, dataflow.store@+0)
    scf.yield %j : i32                   // expect-not: waits_across(_, _, dataflow.store@-6)
  }
  return
}
