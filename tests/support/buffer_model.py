"""Runs LLVM functions on the host, with buffers and their range check modelled in Python."""

import ctypes
import random
import re

import llvmlite.binding as llvm

SIZE = 128
_HANDLE = 1 << 40  # a descriptor is a multiple of this, so that a fat pointer can be that plus an offset
_BYTES = {"i32": 4, "float": 4, "i16": 2, "<2 x i32>": 8, "<4 x i16>": 8, "i64": 8, "<4 x float>": 16, "<4 x i32>": 16}
_TYPE = "|".join(map(re.escape, _BYTES))
_DECLARED = re.compile(
    rf"declare ({_TYPE}|void) @llvm\.amdgcn\.((\w+)(\.ptr)?\.buffer\.(?:load|store)\.\w+)\(({_TYPE})?.*"
)
_WORD, _DWORD = ctypes.c_uint64, ctypes.c_uint32


class Machine:
    """One memory. `%z` is in its second half, and all else in its first. Beyond it, an access faults."""

    def __init__(self, seed, soffset_is_checked):
        rng = random.Random(seed)
        noise = rng.randbytes(2 * SIZE).translate(bytes(range(192)) + b"\xff" * 64)  # many floats are NaNs
        self.memory = (ctypes.c_uint8 * (2 * SIZE)).from_buffer_copy(noise)
        self.soffset_is_checked, self.descriptors, self.seen, self.faults = soffset_is_checked, [], [], False
        self.start = start = ctypes.addressof(self.memory)
        pointers = [start + 8, start + rng.choice([8, 8, 12, 40]), start + SIZE + 8]
        unknown = self.describe(start + rng.choice([8, 12, 40]), rng.choice([0, 6, 16, 40]), rng.random() < 0.3)
        numbers = [
            rng.choice(each) for each in ([0, 4, 5, 14, 28, 300, -4], [0, 4, 7], [-1, 0, 1, 2, 3], [0, 6, 12, 40])
        ]
        self.arguments = [*pointers, unknown, *numbers]

    def describe(self, base, extent, is_swizzled=False):
        self.descriptors.append((base, extent, is_swizzled))
        return len(self.descriptors) * _HANDLE + _HANDLE // 2

    def places(self, handle, index, voffset, soffset, aux, size):
        """Where each byte of an access is in the memory, or None if it is out of range or faults."""
        base, extent, is_swizzled = self.descriptors[handle // _HANDLE - 1]
        found = []
        for part in range(0, size, 4):
            length, offset = min(4, size - part), voffset + part
            place = base + soffset + (offset % 8 if is_swizzled or aux & 8 else offset) + index % 4 * 8 * is_swizzled
            place -= self.start
            is_in_range = offset + soffset * self.soffset_is_checked + length <= extent and index < 3
            is_mapped = 0 <= place <= 2 * SIZE - length
            self.faults |= is_in_range and not is_mapped
            found += range(place, place + length) if is_in_range and is_mapped else [None] * length
        return found

    def move(self, handle, index, voffset, soffset, aux, data, size, is_store):
        register = (ctypes.c_uint8 * size).from_address(data)
        for byte, place in enumerate(self.places(handle, index, voffset, soffset, aux, size)):
            if not is_store:
                register[byte] = 0 if place is None else self.memory[place]
            elif place is not None:
                self.memory[place] = register[byte]

    def barrier(self):
        """Other lanes read everything, and change it."""
        self.seen.append(bytes(self.memory))
        self.memory[:] = [byte + 1 & 255 for byte in self.memory]


_current = []
_CALLBACKS = {
    "model.describe": ctypes.CFUNCTYPE(_WORD, _WORD, ctypes.c_uint16, _WORD, _DWORD)(
        lambda base, _, extent, __: _current[0].describe(base, extent)
    ),
    "model.move": ctypes.CFUNCTYPE(None, _WORD, *[_DWORD] * 4, _WORD, _DWORD, _DWORD)(
        lambda *arguments: _current[0].move(*arguments)
    ),
    "model.barrier": ctypes.CFUNCTYPE(None)(lambda: _current[0].barrier()),
}


def _definition(name, type, is_store, parameters, handle, place):
    data, move = f"{type} %data, " * is_store, f"ptr %slot, i32 {_BYTES[type]}, i32 {int(is_store)}"
    return f"""define {"void" if is_store else type} @"{name}"({data}{parameters}) {{
      %slot = alloca {type}
      {f"store {type} %data, ptr %slot" * is_store}
      {handle}
      call void @model.move(i64 %handle, {place}, {move})
      {"ret void" if is_store else f"%value = load {type}, ptr %slot ret {type} %value"}
    }}"""


def _intrinsic(found):
    result, name, form, is_new, data = found.groups()
    index = "i32 %index, " * (form == "struct")
    rest = "i32 %voffset, i32 %soffset, i32 %aux"
    described, handle = "ptr addrspace(8) %r", "%handle = ptrtoint ptr addrspace(8) %r to i64"
    if not is_new:
        described, handle = "<4 x i32> %r", "%all = bitcast <4 x i32> %r to i128 %handle = trunc i128 %all to i64"
    type = data if result == "void" else result
    return _definition(name, type, result == "void", f"{described}, {index}{rest}", handle, (index or "i32 0, ") + rest)


def _for_host(text):
    text = re.sub(r"^target .*|^attributes .*|^; Function Attrs.*| #\d+", "", text, flags=re.MULTILINE)
    text = re.sub(rf"= load ({_TYPE}), (ptr addrspace\(7\) [^,]+),.*", r'= call \1 @"load \1"(\2)', text)
    text = re.sub(rf"store ({_TYPE}) (.+), (ptr addrspace\(7\) [^,]+),.*", r'call void @"store \1"(\1 \2, \3)', text)
    text = _DECLARED.sub(_intrinsic, text).replace("llvm.amdgcn.make.buffer.rsrc.p8.p1", "model.describe")
    handle = "%handle = ptrtoint ptr addrspace(7) %fat to i64 %offset = trunc i64 %handle to i32"
    fat = [
        _definition(
            f"{verb} {type}", type, verb == "store", "ptr addrspace(7) %fat", handle, "i32 0, i32 %offset, i32 0, i32 0"
        )
        for verb in ("load", "store")
        for type in _BYTES
    ]
    move = "declare void @model.move(i64, i32, i32, i32, i32, ptr, i32, i32)"
    return "\n".join([text.replace("llvm.amdgcn.s.barrier", "model.barrier").replace("@llvm.amdgcn.", "@"), *fat, move])


class Compiled:
    def __init__(self, text):
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        for name, callback in _CALLBACKS.items():
            llvm.add_symbol(name, ctypes.cast(callback, ctypes.c_void_p).value)
        module = llvm.parse_assembly(_for_host(text))
        module.verify()
        self._engine = llvm.create_mcjit_compiler(
            module, llvm.Target.from_default_triple().create_target_machine(opt=0)
        )
        self._engine.finalize_object()

    def run(self, name, machine, arguments=None):
        """The result, what other lanes saw, the memory at the end, and whether an access faulted."""
        _current[:] = [machine]
        arguments = arguments or machine.arguments
        function = ctypes.CFUNCTYPE(_DWORD, *[ctypes.c_int64] * len(arguments))(self._engine.get_function_address(name))
        return function(*arguments), machine.seen, bytes(machine.memory), machine.faults
