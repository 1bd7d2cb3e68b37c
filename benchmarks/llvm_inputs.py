"""Kernels of LLVM IR with a given number of buffer accesses, most of which `opt` removes or moves."""

_BUFFER = "ptr addrspace(8)"
_ACCESSES_IN_UPDATE = 5


def loop_body(accesses: int) -> str:
    """One loop, which adds to many words through memory."""
    updates = [line for word in range(accesses // _ACCESSES_IN_UPDATE) for line in _update(word, "%i")]
    return _kernel(_loop("i", updates))


def loop_nest(accesses: int) -> str:
    """Two loops round a row of many. Each of those adds to two words of its own."""
    row = [
        line
        for k in range(accesses // (2 * _ACCESSES_IN_UPDATE))
        for line in _loop(f"k{k}", [*_update(2 * k, f"%k{k}"), *_update(2 * k + 1, "%j")])
    ]
    return _kernel(_loop("i", _loop("j", row)))


def _update(word: int, counter: str) -> list[str]:
    """The second load of the word takes the first store's value, and that store is then dead."""
    place = f"{_BUFFER} %to, i32 {4 * word}, i32 0, i32 0"
    load, store = "call i32 @llvm.amdgcn.raw.ptr.buffer.load.i32", "call void @llvm.amdgcn.raw.ptr.buffer.store.i32"
    return [
        f"%at{word} = add i32 {counter}, {4 * word}",
        f"%x{word} = {load}({_BUFFER} %from, i32 %at{word}, i32 0, i32 0)",
        f"%old{word} = {load}({place})",
        f"%sum{word} = add i32 %old{word}, %x{word}",
        f"{store}(i32 %sum{word}, {place})",
        f"%again{word} = {load}({place})",
        f"%new{word} = xor i32 %again{word}, {counter}",
        f"{store}(i32 %new{word}, {place})",
    ]


def _loop(name: str, body: list[str]) -> list[str]:
    return [
        f"br label %{name}.before\n{name}.before:\nbr label %{name}.head\n{name}.head:",
        f"%{name} = phi i32 [ 0, %{name}.before ], [ %{name}.next, %{name}.latch ]",
        *body,
        f"br label %{name}.latch\n{name}.latch:",
        f"%{name}.next = add i32 %{name}, 4",
        f"%{name}.more = icmp slt i32 %{name}.next, %n",
        f"br i1 %{name}.more, label %{name}.head, label %{name}.after\n{name}.after:",
    ]


def _kernel(body: list[str]) -> str:
    make = f"call {_BUFFER} @llvm.amdgcn.make.buffer.rsrc.p8.p1(ptr addrspace(1) {{}}, i16 0, i64 1048576, i32 159744)"
    header = "define amdgpu_kernel void @k(ptr addrspace(1) noalias %p, ptr addrspace(1) noalias %q, i32 %n) {"
    return "\n".join([header, f"%from = {make.format('%p')}", f"%to = {make.format('%q')}", *body, "ret void\n}\n"])
