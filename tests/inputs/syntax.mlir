// Every kind of syntax that the frontend adds to xDSL's.
#shift = affine_map<(d0)[s0] -> (d0 * s0 - 3, d0 floordiv 2 + s0 mod 3)>
#inside = affine_set<(d0, d1)[s0] : (d0 - d1 >= 0, s0 - 1 - d0 ceildiv 4 == 0)>
module attributes {dlti.dl_spec = #dlti.dl_spec<index = 64 : i64>} {
  func.func private @declared(i32) -> i32
  func.func @affine(%m: memref<8x8xf32> {llvm.noalias}, %n: index, %x: f32) -> f32 {
    %sum = affine.for %i = max #shift(%n)[%n] to min affine_map<()[s0] -> (s0, 8)>()[%n] step 2 iter_args(%acc = %x) -> f32 {
      %j = affine.apply affine_map<(d0)[s0] -> (d0 mod s0)>(%i)[%n]
      %high = affine.max #shift(%i)[%n]
      %low = affine.min #shift(%i)[%n] {note = "kept"}
      %v = affine.if #inside(%i, %i)[%n] -> f32 {
        %w = affine.load %m[-%i + symbol(%n) - 1, (%i + 2) * -3 + %i floordiv 2] {tag} : memref<8x8xf32>
        affine.yield %w : f32
      } else {
        affine.yield %acc : f32
      }
      affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%i) {
        affine.store %v, %m[symbol(%n) * 2, 5 - (%i + 1) mod 3] : memref<8x8xf32>
      }
      affine.yield %v : f32
    }
    return %sum : f32
  }
  func.func @loops(%a: i32, %b: i32, %c: i1) -> (i32, i32) {
    %r:2 = scf.for unsigned %i = %a to %b step %a iter_args(%p = %a, %q = %b) -> (i32, i32) : i32 {
      %0 = scf.if %c -> i32 {
        scf.yield %p : i32
      } else {
        %called = func.call @declared(%i) : (i32) -> i32
        scf.yield %called : i32
      } {hot}
      scf.yield %q, %0 : i32, i32
    } {unroll = 2 : i32}
    scf.while : () -> () {
      scf.condition(%c)
    } do {
      scf.yield
    } attributes {idle}
    return %r#1, %r#0 : i32, i32
  }
  func.func @compute(%a: i32, %x: f32, %i: index, %v: vector<4xf32>) {
    %0 = arith.divsi %a, %a exact : i32
    %1 = arith.trunci %a overflow<nsw, nuw> : i32 to i8
    %2 = arith.index_castui %a : i32 to index
    %3 = arith.remf %x, %x fastmath<nnan,contract> : f32
    %4 = arith.truncf %x toward_zero fastmath<fast> : f32 to bf16
    %5 = arith.cmpf uno, %v, %v {why = "test"} : vector<4xf32>
    %6 = arith.select %5, %v, %v : vector<4xi1>, vector<4xf32>
    %sum, %carry = arith.addui_extended %a, %a : i32, i1
    %low, %high = arith.mulsi_extended %a, %a : i32
    %7 = math.clampf %x to [%x, %3] : f32
    %8 = math.fpowi %x, %a : f32, i32
    %9 = math.isnan %x : f32
    %sin, %cos = math.sincos %x : f32
    %10 = ub.poison : f32
    %11 = llvm.mlir.undef : i64
    %tiny = arith.constant 1.0e-7 : f16
    %nan = arith.constant 0x7FC00000 : f32
    %big = arith.constant 1.0e+22 : f64
    %odd = arith.constant 0.1234567890123 : f64
    %true = arith.constant true
    return
  }
  func.func @views(%m: memref<?x6xi32>, %i: index) -> index {
    %own = memref.alloca() {alignment = 16 : i64} : memref<4x6xi32>
    %heap = memref.alloc(%i) : memref<?x6xi32>
    %0 = memref.cast %own : memref<4x6xi32> to memref<?x6xi32>
    %1 = memref.subview %m[%i, 1] [1, 2] [1, 2] : memref<?x6xi32> to memref<2xi32, strided<[2], offset: ?>>
    %2 = memref.collapse_shape %own [[0, 1]] : memref<4x6xi32> into memref<24xi32>
    %3 = memref.expand_shape %2 [[0, 1]] output_shape [2, 12] : memref<24xi32> into memref<2x12xi32>
    %4 = memref.reinterpret_cast %m to offset: [%i], sizes: [3], strides: [2] : memref<?x6xi32> to memref<3xi32, strided<[2], offset: ?>>
    %5 = memref.assume_alignment %m, 8 : memref<?x6xi32>
    %6 = memref.load %1[%i] {nontemporal = true} : memref<2xi32, strided<[2], offset: ?>>
    memref.store %6, %2[%i] {alignment = 4 : i64} : memref<24xi32>
    memref.copy %0, %heap : memref<?x6xi32> to memref<?x6xi32>
    memref.dealloc %heap : memref<?x6xi32>
    %7 = memref.rank %m : memref<?x6xi32>
    %8 = memref.dim %m, %i : memref<?x6xi32>
    return %8 : index
  }
  memref.global "private" constant @table : memref<2x2xf32> = dense<[[1.0, 2.5], [3.0, 4.0]]> {alignment = 64 : i64}
  memref.global @blank : memref<4xi32> = uninitialized
  memref.global "private" @outside : memref<4xi32>
  func.func @others(%i: index, %x: f32, %m: memref<4xf32>) -> f32 {
    %table = memref.get_global @table : memref<2x2xf32>
    %old = memref.atomic_rmw maximumf %x, %m[%i] : (f32, memref<4xf32>) -> f32
    %flags = memref.get_global @blank : memref<4xi32>
    %bit = arith.constant 1 : i32
    %was = memref.atomic_rmw xori %bit, %flags[%i] : (i32, memref<4xi32>) -> i32
    %far = memref.memory_space_cast %m : memref<4xf32> to memref<4xf32, 1>
    %chosen = scf.index_switch %i {likely} -> f32
    case -2 {
      scf.yield %x : f32
    }
    default {
      scf.yield %old : f32
    }
    scf.index_switch %i
    case 1 {
      scf.yield
    }
    default {
    }
    %inner = scf.execute_region -> f32 no_inline {
      scf.yield %chosen : f32
    }
    %sum = scf.parallel (%a, %b) = (%i, %i) to (%i, %i) step (%i, %i) init (%inner) -> f32 {
      scf.reduce(%x : f32) {
      ^bb0(%left: f32, %right: f32):
        %both = arith.addf %left, %right : f32
        scf.reduce.return %both : f32
      }
    }
    scf.parallel (%a) = (%i) to (%i) step (%i) {
      memref.store %x, %m[%a] : memref<4xf32>
    } {hint}
    return %sum : f32
  }
}
func.func @pointers(%p: !llvm.ptr, %q: !llvm.ptr<1>, %i: i64, %v: i32, %c: i1, %x: f32, %w: vector<2xi16>) {
  %a = llvm.getelementptr inbounds|nuw %p[%i, 1] : (!llvm.ptr, i64) -> !llvm.ptr, !llvm.struct<(i8, array<4 x i32>)>
  %a2 = llvm.getelementptr nusw %p[3] : (!llvm.ptr) -> !llvm.ptr, !llvm.struct<"n", packed (i8, ptr)>
  %b = llvm.load volatile %a atomic syncscope("agent") acquire invariant {alignment = 4 : i64, nontemporal} : !llvm.ptr -> i32
  %b2 = llvm.load %a : !llvm.ptr -> i32
  llvm.store volatile %v, %a atomic release {alignment = 4 : i64} : i32, !llvm.ptr
  %o = llvm.atomicrmw volatile _and %a, %v syncscope("singlethread") acq_rel {alignment = 4 : i64} : !llvm.ptr, i32
  %o2 = llvm.atomicrmw fminimum %a, %x seq_cst : !llvm.ptr, f32
  %o3 = llvm.atomicrmw uinc_wrap %a, %v monotonic : !llvm.ptr, i32
  %o4 = llvm.atomicrmw fadd %a, %x monotonic : !llvm.ptr, f32
  %o5 = llvm.atomicrmw usub_sat %a, %v monotonic : !llvm.ptr, i32
  %s = llvm.cmpxchg weak volatile %a, %v, %v acq_rel monotonic : !llvm.ptr, i32
  %e = llvm.extractvalue %s[1] : !llvm.struct<(i32, i1)>
  llvm.fence syncscope("singlethread") release
  %m = llvm.intr.smin(%v, %v) : (i32, i32) -> i32
  %m2 = "llvm.intr.abs"(%v) <{is_int_min_poison = false}> : (i32) -> i32
  %m3 = "llvm.intr.ctlz"(%v) <{is_zero_poison = false}> : (i32) -> i32
  %m4 = llvm.intr.fmuladd(%x, %x, %x) {fastmathFlags = #llvm.fastmath<fast>} : (f32, f32, f32) -> f32
  %m5 = llvm.intr.fshl(%v, %v, %v) : (i32, i32, i32) -> i32
  %m6 = llvm.intr.sadd.sat(%v, %v) : (i32, i32) -> i32
  %m7 = llvm.intr.bswap(%v) : (i32) -> i32
  %n = llvm.add %v, %v overflow<nsw> : i32
  %n2 = llvm.udiv exact %v, %v : i32
  %n3 = llvm.or disjoint %v, %v : i32
  %n4 = llvm.zext nneg %v : i32 to i64
  %n5 = llvm.trunc %i overflow<nuw> : i64 to i32
  %t = llvm.icmp "ne" %p, %a : !llvm.ptr
  %t2 = llvm.fcmp "olt" %x, %x : f32
  %u = llvm.select %c, %p, %a : i1, !llvm.ptr
  %z = llvm.mlir.zero : !llvm.ptr
  %k = llvm.mlir.constant(3 : i32) : i32
  %bc = llvm.bitcast %w : vector<2xi16> to i32
  %fr = llvm.freeze %v : i32
  %al = llvm.alloca %k x i32 {alignment = 4 : i64} : (i32) -> !llvm.ptr
  llvm.intr.lifetime.start %al : !llvm.ptr
  "llvm.intr.memcpy"(%p, %a, %i) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
  %pi = llvm.ptrtoint %p : !llvm.ptr to i64
  return
}
func.func @vectors(%m: memref<8x8xf32>, %i: index, %k: vector<4xi1>, %x: vector<4xf32>, %f: f32, %ix: vector<4xi32>) {
  %a = vector.transfer_read %m[%i, %i], %f, %k {in_bounds = [true]} : memref<8x8xf32>, vector<4xf32>
  vector.transfer_write %a, %m[%i, %i] {permutation_map = affine_map<(a,b) -> (a)>} : vector<4xf32>, memref<8x8xf32>
  %b = vector.gather %m[%i, %i] [%ix], %k, %x : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
  vector.scatter %m[%i, %i] [%ix], %k, %x : memref<8x8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
  %r = vector.reduction <add>, %x, %f : vector<4xf32> into f32
  %l = vector.load %m[%i, %i] {alignment = 4} : memref<8x8xf32>, vector<4xf32>
  %e = vector.extract %x[%i] : f32 from vector<4xf32>
  %in = vector.insert %f, %x[1] : f32 into vector<4xf32>
  %cm = vector.constant_mask [3] : vector<4xi1>
  %tr = vector.transpose %x, [0] : vector<4xf32> to vector<4xf32>
  %d:2 = memref.distinct_objects %m, %m : memref<8x8xf32>, memref<8x8xf32>
  %s:6 = memref.extract_strided_metadata %m : memref<8x8xf32> -> memref<f32>, index, index, index, index, index
  scf.forall (%p, %q) in (2, %i) { } {mapping = [#gpu.thread<x>, #gpu.thread<y>]}
  scf.forall (%p) = (1) to (5) step (2) { }
  return
}
func.func @shared_outputs(%t: tensor<4xf32>) {
  %r = scf.forall (%p) in (2) shared_outs(%o = %t) -> tensor<4xf32> { scf.forall.in_parallel { } }
  return
}
