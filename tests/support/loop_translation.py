"""Translates the Python of `support.loop_programs` into MLIR and into C.

The first letter of a name gives its type: `x` is a number of the program's element type, a capital is an array of
those, and `p` is an array of `i32`. Any other is an integer. As a counter, `j` has 32 bits, `b` has 8, and `c` has 8
without a sign.
"""

import ast
from itertools import count

from support.c_native import NO_CONTRACTION
from support.loop_programs import RANKS, SIZE

_OPERATORS = {
    ast.Add: ("addi", "addf", "+"),
    ast.Sub: ("subi", "subf", "-"),
    ast.Mult: ("muli", "mulf", "*"),
    ast.FloorDiv: ("divsi", None, "/"),  # no operand of these two is negative
    ast.Mod: ("remsi", None, "%"),
    ast.Lt: ("slt", "olt", "<"),
    ast.LtE: ("sle", "ole", "<="),
    ast.Gt: ("sgt", "ogt", ">"),
    ast.Eq: ("eq", "oeq", "=="),
    ast.NotEq: ("ne", "une", "!="),
}
_COUNTERS = {"j": ("i32", "int"), "b": ("i8", "int8_t"), "c": ("i8", "uint8_t")}


def _is_number(node):
    """As opposed to an integer for subscripts and bounds."""
    text = ast.unparse(node).removeprefix("max(").lstrip("(")
    return text[0] == "x" or text[0].isupper() or text.startswith("number")


def _subscripts(node):
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _is_view(node):
    return isinstance(node, ast.Subscript) and any(isinstance(each, ast.Slice) for each in _subscripts(node))


def _counts_down(step):
    return isinstance(step, ast.UnaryOp)


class Mlir:
    """A variable that a region assigns becomes its result, and in a loop one of its `iter_args`."""

    def __init__(self, program):
        self._element, self._numbers, self._lines = program.element, count(), []
        self._types = {"%n": "i32", "%m": "i32", "%x": self._element}
        for name, rank in RANKS.items():
            self._types[f"%{name}"] = (
                f"memref<{('?x' if name in program.dynamic else f'{SIZE}x') * rank}{self._element}>"
            )
        self._types["%p"] = f"memref<{SIZE}xi32>"
        ports = [f"{v}: {type}" + " {llvm.noalias}" * (v[1:] in program.noalias) for v, type in self._types.items()]
        self._values = {value[1:]: value for value in self._types}
        self._values |= {name: self._cast(f"%{name}", "index") for name in "nm"}
        *body, last = ast.parse(program.python).body[0].body
        self._block(body)
        results = [self._values[each.id] for each in last.value.elts]
        self._end("return", results)
        head = f"func.func @f({', '.join(ports)}) -> ({self._types_of(results)}) {{"
        self.text = "\n".join([head, *self._lines, "}", ""])

    def _new(self, type):
        self._types[value := f"%{next(self._numbers)}"] = type
        return value

    def _define(self, text, type):
        self._lines.append(f"{(value := self._new(type))} = {text}")
        return value

    def _types_of(self, values):
        return ", ".join(self._types[value] for value in values)

    def _end(self, terminator, values):
        self._lines.append(f"{terminator} {', '.join(values)} : {self._types_of(values)}" if values else terminator)

    def _cast(self, value, type, op="index_cast"):
        given = self._types[value]
        return value if given == type else self._define(f"arith.{op} {value} : {given} to {type}", type)

    def _place(self, node):
        array = self._values[node.value.id]
        return f"{array}[{', '.join(map(self._value, _subscripts(node)))}] : {self._types[array]}"

    def _value(self, node, type="index"):
        is_float = type[0] == "f"
        match node:
            case ast.Name(name):
                return self._values[name]
            case ast.Constant() | ast.UnaryOp():
                return self._define(f"arith.constant {ast.unparse(node)}{'.0' * is_float} : {type}", type)
            case ast.Subscript(array):
                loaded = self._define(f"memref.load {self._place(node)}", "i32" if array.id == "p" else type)
                return self._cast(loaded, type)
            case ast.Call(ast.Name("len"), [array]):
                array = self._value(array)
                return self._define(f"memref.dim {array}, {self._value(ast.Constant(0))} : {self._types[array]}", type)
            case ast.Call(ast.Name("number"), [index]):
                return self._cast(self._cast(self._value(index), "i32"), type, "sitofp")
            case ast.Call(ast.Name(name), [left, right]):
                op = name + ("imumf" if is_float else "si")
            case ast.BinOp(left, operator, right):
                op = _OPERATORS[operator.__class__][is_float]
            case ast.BoolOp(_, [left, right]):
                op = "andi"
            case ast.Compare(left, [operator], [right]):
                type = self._element if _is_number(left) else "index"
                op = f"cmp{type[0]} {_OPERATORS[operator.__class__][type[0] == 'f']},"
        flags = " fastmath<reassoc>" * (type == "f64")  # its numbers are whole, so any order gives the same sum
        text = f"arith.{op} {self._value(left, type)}, {self._value(right, type)}{flags} : {type}"
        return self._define(text, "i1" if isinstance(node, ast.Compare) else type)

    def _allocation(self, sizes):
        dynamic = [self._value(size) for size in sizes if not isinstance(size, ast.Constant)]
        shape = "".join(f"{size.value}x" if isinstance(size, ast.Constant) else "?x" for size in sizes)
        type = f"memref<{shape}{self._element}>"
        return self._define(f"memref.alloc({', '.join(dynamic)}) : {type}", type)

    def _view(self, node):
        """Each has one dimension, and its end is written as its length or as a sum with that."""
        array, parts = self._values[node.value.id], []
        for position, each in enumerate(_subscripts(node)):
            if isinstance(each, ast.Slice):
                size = getattr(each.upper, "right", each.upper).value // each.step.value
                is_inner = position == len(_subscripts(node)) - 1
                stride = each.step.value if is_inner else "?" if "?" in self._types[array] else SIZE
                parts.append((self._value(each.lower), size, each.step.value))
            else:
                parts.append((self._value(each), 1, 1))
        lists = " ".join(f"[{', '.join(map(str, each))}]" for each in zip(*parts, strict=True))
        type = f"memref<{size}x{self._element}, strided<[{stride}], offset: ?>>"
        return self._define(f"memref.subview {array}{lists} : {self._types[array]} to {type}", type)

    def _block(self, statements):
        for statement in statements:
            match statement:
                case ast.Assign([ast.Subscript() as target], value):
                    is_number = _is_number(target)
                    value = self._value(value, self._element) if is_number else self._cast(self._value(value), "i32")
                    self._lines.append(f"memref.store {value}, {self._place(target)}")
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name("allocate"), sizes)):
                    self._values[name] = self._allocation(sizes)
                case ast.Assign([ast.Name(name)], value) if _is_view(value):
                    self._values[name] = self._view(value)
                case ast.Assign([ast.Name(name)], value):
                    self._values[name] = self._value(value, self._element if name[0] == "x" else "index")
                case _:
                    self._compound(statement)

    def _compound(self, node):
        targets = [each.targets[0] for each in ast.walk(node) if isinstance(each, ast.Assign)]
        names = sorted({each.id for each in targets if isinstance(each, ast.Name)} & self._values.keys())
        outer, before = self._values, [self._values[name] for name in names]
        results, carried, passed = ([self._new(self._types[value]) for value in before] for _ in range(3))
        defined, types = f"{', '.join(results)} = " * bool(names), self._types_of(before)
        initial = ", ".join(map("{} = {}".format, carried, before))

        def enter(head, values):
            self._lines.append(head)
            self._values = outer | dict(zip(names, values, strict=True))

        def leave(body, terminator="scf.yield"):
            self._block(body)
            self._end(terminator, [self._values[name] for name in names])

        match node:
            case ast.If(test, body, otherwise):
                enter(f"{defined}scf.if {self._value(test, 'i1')} -> ({types}) {{", before)
                leave(body)
                enter("} else {", before)
                leave(otherwise)
            case ast.While(test, body):
                enter(f"{defined}scf.while ({initial}) : ({types}) -> ({types}) {{", carried)
                leave([], f"scf.condition({self._value(test, 'i1')})")
                enter(f"}} do {{ ^body({', '.join(f'{v}: {self._types[v]}' for v in passed)}):", passed)
                leave(body)
            case ast.For(ast.List(targets), ast.Call(_, ranges), body):
                counters = {target.id: self._new("index") for target in targets}
                columns = [counters.values(), *zip(*([*map(self._value, each.args)] for each in ranges), strict=True)]
                enter("scf.parallel ({}) = ({}) to ({}) step ({}) {{".format(*map(", ".join, columns)), [])
                self._values |= counters
                leave(body, "scf.reduce")
            case ast.For(ast.Name(name), ast.Call(_, bounds), body):
                type, is_unsigned = _COUNTERS.get(name[0], ["index"])[0], name[0] == "c"
                counter, is_down = self._new(type), _counts_down(bounds[2])
                low, high, step = (self._cast(self._negated(self._value(each), is_down), type) for each in bounds)
                head = f"{defined}scf.for {'unsigned ' * is_unsigned}{counter} = {low} to {high} step {step}"
                enter(head + f" iter_args({initial}) -> ({types})" * bool(names) + f" : {type} {{", carried)
                self._values[name] = self._negated(
                    self._cast(counter, "index", "index_cast" + "ui" * is_unsigned), is_down
                )
                leave(body)
        enter("}", results)

    def _negated(self, value, is_wanted):
        return (
            self._define(f"arith.subi {self._value(ast.Constant(0))}, {value} : index", "index") if is_wanted else value
        )


class C:
    """Its integer numbers may overflow, so they are unsigned, and are compared as signed."""

    def __init__(self, program):
        self._number = {"i32": "uint32_t", "f32": "float", "f64": "double"}[program.element]
        self._signed, self._declared = self._number.removeprefix("u"), {"x"}
        ports = ["int n", "int m", f"{self._number} x"]
        for name, rank in (RANKS | {"p": 1}).items():
            pointer = f"(*{'restrict ' * (name in program.noalias)}{name}){f'[{SIZE}]' * (rank - 1)}"
            ports.append(f"{'int' if name == 'p' else self._number} {pointer}")
        *body, last = ast.parse(program.python).body[0].body
        results = [each.id for each in last.value.elts]
        head = f"#include <stdint.h>\n{NO_CONTRACTION}{self._number if results else 'void'} f({', '.join(ports)})"
        self.text = f"{head} {{\n{self._block(body)}\nreturn {''.join(results)};\n}}\n"

    def _ordered(self, left, symbol, right):
        cast = f"({self._signed})" * _is_number(left)
        return f"({cast}{self._value(left)} {symbol} {cast}{self._value(right)})"

    def _value(self, node):
        match node:
            case ast.Subscript(array):
                subscripts = [self._value(getattr(each, "lower", each)) for each in _subscripts(node)] or ["0"]
                return "&" * _is_view(node) + array.id + "".join(f"[{each}]" for each in subscripts)
            case ast.Call(ast.Name("len")):
                return str(SIZE)
            case ast.Call(ast.Name("number"), [index]):
                return f"({self._number}){self._value(index)}"
            case ast.Call(ast.Name(name), [left, right]):
                test = self._ordered(left, "<" if name == "min" else ">", right)
                return f"({test} ? {self._value(left)} : {self._value(right)})"
            case ast.BinOp(left, operator, right):
                return f"({self._value(left)} {_OPERATORS[type(operator)][2]} {self._value(right)})"
            case ast.BoolOp(_, [left, right]):
                return f"({self._value(left)} && {self._value(right)})"
            case ast.Compare(left, [operator], [right]):
                return self._ordered(left, _OPERATORS[type(operator)][2], right)
        return ast.unparse(node)

    def _block(self, statements):
        return "\n".join(map(self._statement, statements))

    def _statement(self, node):
        match node:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Name("allocate"), sizes)):
                return f"{self._number} {name}{''.join(f'[{size.value}]' for size in sizes) or '[1]'};"
            case ast.Assign([ast.Name(name)], value) if name not in self._declared:
                self._declared.add(name)
                type = {"x": self._number, "S": f"{self._number} *"}.get(name[0], "int")
                return f"{type} {name} = {self._value(value)};"
            case ast.Assign([target], value):
                return f"{self._value(target)} = {self._value(value)};"
            case ast.If(test, body, otherwise):
                return f"if {self._value(test)} {{\n{self._block(body)}\n}} else {{\n{self._block(otherwise)}\n}}"
            case ast.While(test, body):
                return f"while {self._value(test)} {{\n{self._block(body)}\n}}"
            case ast.For(ast.Name(name), ast.Call(_, bounds), body):
                first, last, step = map(self._value, bounds)
                type = _COUNTERS.get(name[0], [None, "long"])[1]
                test = f"{name} {'>' if _counts_down(bounds[2]) else '<'} {name}_end"
                head = f"for ({type} {name} = {first}, {name}_end = {last}; {test}; {name} += {step})"
                return f"{head} {{\n{self._block(body)}\n}}"
