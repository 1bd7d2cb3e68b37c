"""Lines and functions of LLVM IR that access buffers."""

from support.llvm_ir import DESCRIPTOR, GLOBAL


def buffer(name, base="%p", extent=4096, flags=0x27000, stride=0):
    make = f"call {DESCRIPTOR} @llvm.amdgcn.make.buffer.rsrc.p8.p1"
    return f"{name} = {make}({GLOBAL} {base}, i16 {stride}, i64 {extent}, i32 {flags})"


def store(offset="%o", to="%r", value="i32 1", soffset=0, aux=0, after=""):
    suffix = {"i32": "i32", "i8": "i8", "<4": "v4i32"}[value.split()[0]]
    call = f"call void @llvm.amdgcn.raw.ptr.buffer.store.{suffix}"
    return f"{call}({value}, {DESCRIPTOR} {to}, i32 {offset}, i32 {soffset}, i32 {aux}){after}"


def load(offset="%o", of="%r", soffset=0, aux=0, name="%x", after=""):
    call = "call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32"
    return f"{name} = {call}({DESCRIPTOR} {of}, i32 {offset}, i32 {soffset}, i32 {aux}){after}"


def function(*lines, result="0", after=""):
    """`%r` is a linear buffer at `%p`, and `%s` one at `%q`. Nothing is known of `%u`. The lines start at line 5."""
    parameters = f"{GLOBAL} %p, {GLOBAL} %q, {DESCRIPTOR} %u, ptr addrspace(3) %lds, ptr %flat, i32 %o, i32 %n, i1 %c"
    body = "\n".join(["entry:", buffer("%r"), buffer("%s", "%q"), *lines, f"ret i32 {result}"])
    return f"define i32 @f({parameters}) {{\n{body}\n}}\n{after}"


def loop(*lines, name="i", bound="%n", before="entry"):
    """It tests first, and so may not run at all."""
    return "\n".join(
        [
            f"br label %{name}.head\n{name}.head:\n%{name} = phi i32 [0, %{before}], [%{name}.next, %{name}.latch]",
            f"%{name}.more = icmp slt i32 %{name}, {bound}\nbr i1 %{name}.more, label %{name}.body, label %{name}.done",
            *(f"{name}.body:", *lines, f"br label %{name}.latch\n{name}.latch:\n%{name}.next = add i32 %{name}, 1"),
            f"br label %{name}.head\n{name}.done:",
        ]
    )


def when(condition, *lines, name=""):
    branch = f"br i1 {condition}, label %then{name}, label %end{name}\nthen{name}:"
    return "\n".join([branch, *lines, f"br label %end{name}\nend{name}:"])
