"""LLVM IR that compiles to instructions which the corpus seldom has."""

import itertools

_SCOPE = 'syncscope("agent") monotonic'
_BUFFER = "ptr addrspace(8) %r, i32 %x, i32 0, i32 0"
_IMAGE = "i32 %x, <8 x i32> %image"
_POINTERS = ("ptr addrspace(1) %g", "ptr %f", "ptr addrspace(3) %l")
_ARGUMENTS = (
    f"{', '.join(_POINTERS)}, ptr addrspace(5) %p, ptr addrspace(8) inreg %r, <8 x i32> inreg %image, "
    "<4 x i32> inreg %sampler, i32 inreg %u, i64 inreg %w, i32 %x, i32 %y, i64 %z, float %a, float %b, double %d, "
    "half %h, <2 x i16> %pair, <16 x i32> %many"
)


def _atomics():
    for pointer, type in itertools.product(_POINTERS, ("i32", "i64")):
        yield type, f"atomicrmw add {pointer}, {type} 3 {_SCOPE}"
        yield None, f"atomicrmw or {pointer}, {type} 3 {_SCOPE}"
        yield type, f"cmpxchg {pointer}, {type} 3, {type} 4 {_SCOPE} monotonic", f"extractvalue {{{type}, i1}} %$, 0"
    for type in ("i32", "i64"):
        yield type, f"call {type} @llvm.amdgcn.raw.ptr.buffer.atomic.add({type} 3, {_BUFFER})"
        yield None, f"call {type} @llvm.amdgcn.raw.ptr.buffer.atomic.or({type} 3, {_BUFFER})"
        yield type, f"call {type} @llvm.amdgcn.raw.ptr.buffer.atomic.cmpswap({type} 3, {type} 4, {_BUFFER})"


def _halves():
    for pointer, half in itertools.product((*_POINTERS, "ptr addrspace(5) %p"), (0, 1)):
        yield "<2 x i16>", f"load i16, {pointer}", f"insertelement <2 x i16> %pair, i16 %$, i32 {half}"
    yield "half", "fptrunc float %a to half", "call half @llvm.fma(half %$, half %h, half %h)"


def _images():
    yield "<4 x float>", f"call <4 x float> @llvm.amdgcn.image.load.1d(i32 15, {_IMAGE}, i32 0, i32 0)"
    yield "{float, i32}", f"call {{float, i32}} @llvm.amdgcn.image.load.1d(i32 1, {_IMAGE}, i32 1, i32 0)"
    place = "ptr addrspace(8) %r, i32 %x, i32 0, i32 0, i32 0"
    yield "{i32, i32}", f"call {{i32, i32}} @llvm.amdgcn.struct.ptr.buffer.load.format({place})"
    place = "float %b, float %a, <8 x i32> %image, <4 x i32> %sampler, i1 0, i32 0, i32 0"
    yield "float", f"call float @llvm.amdgcn.image.sample.lz.2d(i32 1, {place})"
    yield "i32", f"call i32 @llvm.amdgcn.image.atomic.add.1d(i32 %y, {_IMAGE}, i32 0, i32 0)"
    yield "i32", f"call i32 @llvm.amdgcn.image.atomic.cmpswap.1d(i32 %y, i32 5, {_IMAGE}, i32 0, i32 0)"
    yield "void", f"call void @llvm.amdgcn.image.store.1d(float %a, i32 1, {_IMAGE}, i32 0, i32 0)"


def _others():
    yield "i64", "mul i64 %z, %z", "sub i64 %$, %w"
    yield "i64", "add i64 %w, 99999999999", "udiv i64 %$, %w"
    yield "float", "fdiv float %a, %b"
    yield "double", "fdiv double 3.0, %d"
    yield "i32", "extractelement <16 x i32> %many, i32 %u"
    yield "i32", "extractelement <16 x i32> %many, i32 %x"
    yield "<16 x i32>", "insertelement <16 x i32> %many, i32 %y, i32 %u"
    yield "i32", "call i32 @llvm.amdgcn.writelane(i32 %u, i32 3, i32 %x)"
    yield "i32", "call i32 @llvm.amdgcn.readlane(i32 %x, i32 %u)"
    yield "i32", "call i32 @llvm.amdgcn.update.dpp(i32 %x, i32 %y, i32 273, i32 3, i32 15, i1 0)"
    yield "i32", "call i32 @llvm.amdgcn.ds.append(ptr addrspace(3) null, i1 0)"
    yield "i32", "call i32 @llvm.amdgcn.ds.bpermute(i32 %x, i32 %y)"
    yield "i64", "call i64 @llvm.readcyclecounter()"
    yield "void", "call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %u)"
    yield "i32", "call i32 @elsewhere(i32 %x)"


def unusual_kernels(target):
    """A function for each case. In a case, `%$` is the step before, and the type is that of the result to return."""
    cases = [*_atomics(), *_halves(), *_others()]
    if target not in ("gfx90a", "gfx942", "gfx950"):
        cases += _images()
    if not target.startswith(("gfx11", "gfx12")):
        place = "ptr addrspace(3) null, i32 4, i32 0, i32 0"
        cases.append(("void", f"call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %g, {place})"))
        place = "ptr addrspace(3) null, i32 4, i32 %x, i32 0, i32 0, i32 0"
        cases.append(("void", f"call void @llvm.amdgcn.raw.ptr.buffer.load.lds(ptr addrspace(8) %r, {place})"))
    lines = ["declare i32 @elsewhere(i32)"]
    for number, (type, *steps) in enumerate(cases):
        lines.append(f"define {type or 'void'} @case{number}({_ARGUMENTS}) {{")
        for index, step in enumerate(steps, 1):
            lines.append(f"%t{index} = " * (type != "void") + step.replace("%$", f"%t{index - 1}"))
        lines += ["ret void" if type in (None, "void") else f"ret {type} %t{len(steps)}", "}"]
    return "\n".join(lines)
