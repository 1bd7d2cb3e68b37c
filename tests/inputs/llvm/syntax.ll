; One of each thing that `mlir-translate --import-llvm` has a syntax for.
target datalayout = "e-m:e-i8:8:32-i16:16:32-i64:64-i128:128-n32:64-S128-Fn32-p1:32:32:32:16"
@g = global i32 0
@al = alias i32, ptr @g
@fa = weak alias void(), ptr @c
@sv = global <2 x i32> <i32 1, i32 2>
@zz = global [4 x {i32, ptr}] zeroinitializer
@un = addrspace(3) global [4 x i32] undef, section "x"
@bb = constant [3 x i8] c"\FF\01\22"
@ba = constant ptr blockaddress(@ib, %a)
@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 65535, ptr @c, ptr null }]
@llvm.used = appending global [1 x ptr] [ptr @c], section "llvm.metadata"
define internal fastcc void @c() vscale_range(1,16) { ret void }
define amdgpu_kernel void @k() { ret void }
declare i32 @pers(...)
define void @ib(ptr %p) { indirectbr ptr %p, [label %a, label %b]
a: ret void
b: ret void }
define i32 @e(i32 %x) personality ptr @pers { %r = invoke i32 @e(i32 %x) to label %a unwind label %b
a: %q = phi i32 [%x, %0]
 ret i32 %r
b: %l = landingpad {ptr, i32} cleanup catch ptr @g catch ptr null filter [0 x ptr] zeroinitializer
 %t = call i32 @llvm.eh.typeid.for(ptr @g)
 resume {ptr,i32} %l }
define void @f(i32 %a, float %x, ptr %p, <4 x i32> %v, <4 x float> %w, <4 x i1> %m, <4 x ptr> %ps, i1 %c, i64 %n) {
 call {i32,i1} @llvm.umul.with.overflow(i32 %a, i32 %a)
 call i8 @llvm.scmp(i32 %a, i32 %a)
 call i32 @llvm.sshl.sat(i32 %a, i32 %a)
 call i32 @llvm.abs(i32 %a, i1 true)
 call i32 @llvm.smul.fix(i32 %a, i32 %a, i32 3)
 call fast float @llvm.tan(float %x)
 call float @llvm.atan2(float %x, float %x)
 call float @llvm.sinh(float %x)
 call float @llvm.rint(float %x)
 call float @llvm.nearbyint(float %x)
 call i64 @llvm.lround.i64.f32(float %x)
 call i64 @llvm.llrint.i64.f32(float %x)
 call float @llvm.ldexp(float %x, i32 %a)
 call {float,i32} @llvm.frexp(float %x)
 call {float,float} @llvm.modf(float %x)
 call float @llvm.powi(float %x, i32 %a)
 call float @llvm.exp10(float %x)
 call {float,float} @llvm.sincos(float %x)
 call i1 @llvm.is.fpclass(float %x, i32 3)
 call i32 @llvm.fptosi.sat.i32.f32(float %x)
 call nnan float @llvm.minimumnum(float %x, float %x)
 call float @llvm.canonicalize(float %x)
 call float @llvm.arithmetic.fence(float %x)
 call reassoc float @llvm.vector.reduce.fadd(float %x, <4 x float> %w)
 call float @llvm.vector.reduce.fmax(<4 x float> %w)
 call float @llvm.vector.reduce.fminimum(<4 x float> %w)
 call i32 @llvm.vector.reduce.smax(<4 x i32> %v)
 call <4 x i32> @llvm.masked.load(ptr align 4 %p, <4 x i1> %m, <4 x i32> %v)
 call void @llvm.masked.store(<4 x i32> %v, ptr align 4 %p, <4 x i1> %m)
 call <4 x i32> @llvm.masked.gather(<4 x ptr> align 4 %ps, <4 x i1> %m, <4 x i32> %v)
 call void @llvm.masked.scatter(<4 x i32> %v, <4 x ptr> align 4 %ps, <4 x i1> %m)
 call <4 x i32> @llvm.masked.expandload(ptr %p, <4 x i1> %m, <4 x i32> %v)
 call void @llvm.masked.compressstore(<4 x i32> %v, ptr %p, <4 x i1> %m)
 call <4 x i32> @llvm.stepvector.v4i32()
 call <4 x i32> @llvm.vector.reverse(<4 x i32> %v)
 call <2 x i32> @llvm.vector.extract.v2i32.v4i32(<4 x i32> %v, i64 2)
 call <4 x i32> @llvm.vector.insert.v4i32.v4i32(<4 x i32> %v, <4 x i32> %v, i64 0)
 call <8 x i32> @llvm.vector.interleave2.v8i32(<4 x i32> %v, <4 x i32> %v)
 call {<2 x i32>,<2 x i32>} @llvm.vector.deinterleave2(<4 x i32> %v)
 call <4 x i1> @llvm.get.active.lane.mask.v4i1.i64(i64 %n, i64 %n)
 call i64 @llvm.experimental.cttz.elts.i64.v4i1(<4 x i1> %m, i1 true)
 call i64 @llvm.vscale.i64()
 call <4 x i32> @llvm.vp.load.v4i32.p0(ptr %p, <4 x i1> %m, i32 %a)
 call void @llvm.assume(i1 true) ["align"(ptr %p, i64 16), "nonnull"(ptr %p), "cold"()]
 call i32 @llvm.expect(i32 %a, i32 1)
 call i32 @llvm.expect.with.probability(i32 %a, i32 1, double 0.5)
 call void @llvm.prefetch(ptr %p, i32 0, i32 3, i32 1)
 call void @llvm.experimental.noalias.scope.decl(metadata !0)
 %i = call ptr @llvm.invariant.start(i64 4, ptr %p)
 call void @llvm.invariant.end(ptr %i, i64 4, ptr %p)
 call ptr @llvm.launder.invariant.group(ptr %p)
 %s = call ptr @llvm.stacksave.p0()
 call void @llvm.stackrestore(ptr %s)
 call i64 @llvm.objectsize.i64.p0(ptr %p, i1 false, i1 true, i1 false)
 call i1 @llvm.is.constant(i32 %a)
 call ptr @llvm.ptrmask(ptr %p, i64 %n)
 call void @llvm.va_copy(ptr %p, ptr %p)
 call void @llvm.memset.inline(ptr %p, i8 0, i64 4, i1 false)
 call void @llvm.memmove(ptr %p, ptr %p, i64 4, i1 true)
 call void @llvm.trap()
 call void @llvm.debugtrap()
 call void @llvm.ubsantrap(i8 3)
 call void @llvm.donothing()
 call void @llvm.var.annotation(ptr %p, ptr %p, ptr %p, i32 1, ptr %p)
 call void asm sideeffect alignstack inteldialect "", "*m"(ptr elementtype(i32) %p)
 call void asm sideeffect "", ""()
 %va = va_arg ptr %p, i32
 %cs = addrspacecast ptr %p to ptr addrspace(1)
 %ip = inttoptr i64 %n to ptr, !dereferenceable !{i64 4}
 %sel = select fast i1 %c, float %x, float %x
 %ex = fpext fast float %x to x86_fp80
 %tr = trunc nuw i32 %a to i8
 %cm = icmp samesign ult i32 %a, %a
 %uf = uitofp nneg i32 %a to float
 %gv = getelementptr i32, ptr %p, <4 x i32> %v
 %gw = getelementptr {i32,i32}, <4 x ptr> %ps, i64 1, i32 1
 %ld = load ptr, ptr %p, !dereferenceable !{i64 4}, !alias.scope !0, !nontemporal !{i32 1}
 store <2 x ptr> <ptr @g, ptr null>, ptr %p
 store <4 x i32> <i32 1, i32 poison, i32 undef, i32 2>, ptr %p
 store <vscale x 4 x i32> splat (i32 1), ptr %p
 store [2 x float] [float 1.0, float 2.0], ptr %p
 store {i32,float} zeroinitializer, ptr %p
 call fastcc void @c()
 ret void }
!0 = !{!1}
!1 = distinct !{!1, !2}
!2 = distinct !{!2}
