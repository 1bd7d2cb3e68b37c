"""Translates the Python of a `WaveKernel` to LLVM IR, in which every loaded value reaches an output."""

import ast
from itertools import count
from math import prod

from support.wave_kernels import SLOTS

_OPERATORS = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "udiv", ast.Mod: "urem", ast.BitAnd: "and"},
    **{ast.BitXor: "xor", ast.RShift: "lshr", ast.Lt: "icmp ult", ast.Eq: "icmp eq"},
}
_BASES = {"lds": "ptr addrspace(3) @lds", **{name: f"ptr addrspace(1) %{name}" for name in ("data", "out", "sums")}}
_BARRIER = [
    'fence syncscope("workgroup") release',
    "call void @llvm.amdgcn.s.barrier()",
    'fence syncscope("workgroup") acquire',
]


def llvm_ir(kernel):
    (function,) = ast.parse(kernel.source).body
    writer = _Writer()
    variables = {node.id for node in ast.walk(function) if isinstance(getattr(node, "ctx", None), ast.Store)}
    writer.lines += [f"%{name}.at = alloca i32, addrspace(5)" for name in sorted({*variables, "sum"})]
    writer.lines += [f"%{axis} = call i32 @llvm.amdgcn.workitem.id.{axis}()" for axis in "xyz"]
    writer.assign("sum", 0)
    writer.statements(function.body)
    # No store to LDS is dead, since this may read any.
    writer.statements(ast.parse("touch('read', 'lds', 8, data[id], 0); return").body)
    arguments = ", ".join(["i32 %trips", "i32 %limit", _BASES["data"], _BASES["out"], _BASES["sums"]])
    # LLVM drops the reads of an array that nothing writes, unless the module's user may.
    memory = f"@lds = addrspace(3) global [{SLOTS * prod(kernel.block)} x i64] poison, align 16"
    header = f"define amdgpu_kernel void @k({arguments}) {{"
    return "\n".join([memory, header, *writer.lines, "unreachable", "}", ""])


class _Writer:
    def __init__(self):
        self.lines, self._names = [], count()

    def value(self, text):
        self.lines.append(f"{(name := f'%v{next(self._names)}')} = {text}")
        return name

    def assign(self, name, value):
        self.lines.append(f"store i32 {value}, ptr addrspace(5) %{name}.at")

    def variable(self, name):
        is_given = name in ("x", "y", "z", "trips", "limit")
        return f"%{name}" if is_given else self.value(f"load i32, ptr addrspace(5) %{name}.at")

    def place(self, space, size, index):
        address = self.value(f"getelementptr i{8 * size}, {_BASES[space]}, i32 {index}")
        return f"{_BASES[space].rpartition(' ')[0]} {address}"

    def expression(self, tree):
        match tree:
            case ast.Constant(number):
                return number
            case ast.Name(name):
                return self.variable(name)
            case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
                return self.value(f"{_OPERATORS[type(operator)]} i32 {self.expression(left)}, {self.expression(right)}")
            case ast.UnaryOp(ast.Not(), truth):
                return self.value(f"xor i1 {self.expression(truth)}, true")
            case ast.IfExp(test, one, other):
                return self.value("select i1 {}, i32 {}, i32 {}".format(*map(self.expression, (test, one, other))))
            case ast.Subscript(ast.Name(space), index):
                return self.value(f"load i32, {self.place(space, 4, self.expression(index))}")

    def statements(self, trees):
        for tree in trees:
            label = f"b{next(self._names)}"
            match tree:
                case ast.Assign([ast.Name(name)], value):
                    self.assign(name, self.expression(value))
                case ast.Expr(ast.Yield()):
                    self.lines += _BARRIER
                case ast.Expr(ast.Call(_, arguments)):
                    self.touch(*map(self.expression, arguments))
                case ast.Return():
                    place = self.place("sums", 4, self.variable("id"))
                    self.lines += [f"store i32 {self.variable('sum')}, {place}", "ret void", f"{label}:"]
                case ast.If(test, body, otherwise):
                    self.branch(self.expression(test), label)
                    self.statements(body)
                    self.lines += [f"br label %{label}.end", f"{label}.else:"]
                    self.statements(otherwise)
                    self.lines += [f"br label %{label}.end", f"{label}.end:"]
                case ast.For(ast.Name(name), ast.Call(_, [start, end, step]), body):
                    self.assign(name, self.expression(start))
                    self.lines += [f"br label %{label}", f"{label}:"]
                    self.branch(self.value(f"icmp ult i32 {self.variable(name)}, {self.expression(end)}"), label)
                    self.statements(body)
                    self.assign(name, self.value(f"add i32 {self.variable(name)}, {step.value}"))
                    self.lines += [f"br label %{label}", f"{label}.else:"]

    def branch(self, truth, label):
        self.lines += [f"br i1 {truth}, label %{label}.then, label %{label}.else", f"{label}.then:"]

    def resized(self, value, bits, wanted):
        cast = "bitcast" if bits == wanted else "zext" if bits < wanted else "trunc"
        return self.value(f"{cast} i{bits} {value} to i{wanted}")

    def touch(self, kind, space, size, index, value):
        place, bits = self.place(space, size, index), 8 * size
        if kind == "write":
            self.lines.append(f"store i{bits} {self.resized(value, 32, bits)}, {place}, align {size}")
        elif kind == "atomic":
            self.value(f"atomicrmw add {place}, i32 {self.value(f'or i32 {value}, 1')} monotonic")
        else:
            loaded = self.value(f"load i{bits}, {place}, align {size}")
            if size == 8:
                loaded = self.value(f"xor i64 {loaded}, {self.value(f'lshr i64 {loaded}, 32')}")
            scaled = self.value(f"mul i32 {self.variable('sum')}, 31")
            self.assign("sum", self.value(f"add i32 {scaled}, {self.resized(loaded, bits, 32)}"))
