"""Turns the Python that `subset` describes into LLVM text."""

import ast
import builtins
import ctypes
from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from loomlog.datalog.machine.definitions import definition_of, is_word_type, quoted, refuse
from loomlog.datalog.machine.pointers import Array, Field, Pair, Pointer
from loomlog.datalog.machine.routines import C_DOUBLES, C_WORDS, Int32, Routine
from loomlog.diagnostics import counted
from loomlog.llvm_text import Function, Loop

_ARITHMETIC = {
    **{ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.FloorDiv: "udiv", ast.Mod: "urem"},
    **{ast.BitAnd: "and", ast.BitOr: "or", ast.BitXor: "xor", ast.LShift: "shl", ast.RShift: "lshr"},
}
_PREDICATES = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "slt", ast.LtE: "sle", ast.Gt: "sgt", ast.GtE: "sge"}
_ON_FLOATS = {  # the type of the operands, that of the result, and the instruction
    "add_doubles": ("double", "double", "fadd double {}, {}"),
    "subtract_doubles": ("double", "double", "fsub double {}, {}"),
    "multiply_doubles": ("double", "double", "fmul double {}, {}"),
    "divide_doubles": ("double", "double", "fdiv double {}, {}"),
    "double_of_single": ("float", "double", "fpext float {} to double"),
    "single_of_double": ("double", "float", "fptrunc double {} to float"),
    "double_of_integer": ("i64", "double", "sitofp i64 {} to double"),
    "integer_of_double": ("double", "i64", "fptosi double {} to i64"),
}
_PAIR = "{i64, i64}"
_NOT_GLOBAL = object()


class Value(NamedTuple):
    text: str
    kind: type[int] = int


def signed(number: int) -> str:
    return str((number + 2**63) % 2**64 - 2**63)


def pointer(f: Function, address: str, offset: int | str = 0) -> str:
    base = f.value(f"inttoptr i64 {address} to ptr")
    return f.value(f"getelementptr i8, ptr {base}, i64 {offset}") if offset else base


def words(arguments: Sequence[str | int]) -> str:
    return ", ".join(f"i64 {argument}" for argument in arguments)


def _from_word(f: Function, word: str, type: str) -> str:
    bits = f"i32 {f.value(f'trunc i64 {word} to i32')}" if type == "float" else f"i64 {word}"
    return f.value(f"bitcast {bits} to {type}")


def _to_word(f: Function, value: str, type: str) -> str:
    if type == "float":
        return f.value(f"zext i32 {f.value(f'bitcast float {value} to i32')} to i64")
    return f.value(f"bitcast {type} {value} to i64")


def _call_c(f: Function, address: str, integers: str, doubles: str) -> str:
    """Words and doubles have separate registers, also as results, and a function ignores those it does not take."""
    given = [
        f"{type} {f.value(f'load {type}, ptr {pointer(f, start, 8 * position)}')}"
        for type, start, count in (("i64", integers, C_WORDS), ("double", doubles, C_DOUBLES))
        for position in range(count)
    ]
    both = "{i64, double} " + f.value(f"call {{i64, double}} {pointer(f, address)}({', '.join(given)})")
    f.do(f"store double {f.value(f'extractvalue {both}, 1')}, ptr {pointer(f, doubles)}")
    return f.value(f"extractvalue {both}, 0")


class Module:
    """The text of an LLVM module, with a declaration for each function that it uses and does not define."""

    def __init__(self) -> None:
        self._functions: dict[str, Function] = {}
        self._declarations: dict[str, str] = {}

    def __str__(self) -> str:
        missing = [text for symbol, text in self._declarations.items() if symbol not in self._functions]
        return "".join([*missing, *map(str, self._functions.values())])

    def function(self, symbol: str, parameters: Sequence[str], result: str = "i64") -> Function:
        self._functions[symbol] = Function(f"{result} @{symbol}({words(parameters)}) nounwind")
        return self._functions[symbol]

    def declare(self, result: str, symbol: str, parameters: Sequence[str]) -> str:
        self._declarations[symbol] = f"declare {result} @{symbol}({', '.join(parameters)})\n"
        return f"{result} @{symbol}"

    def call_typed(self, f: Function, result: str, symbol: str, *arguments: str) -> str:
        """Each argument is a type and a value."""
        callee = self.declare(result, symbol, [argument.split()[0] for argument in arguments])
        return f.value(f"call {callee}({', '.join(arguments)})")

    def define(self, routine: Routine) -> None:
        parameters = [f"%p{position}" for position in range(routine.function.__code__.co_argcount)]
        type = _PAIR if routine.result is Pair else "i64"
        f = self.function(routine.symbol, parameters, type)
        result = _Body(self, f, routine).write(parameters)
        if routine.result is Pair:
            result = f.value(f"load {type}, ptr {pointer(f, result)}")
        f.terminate(f"ret {type} {result}")

    def address(self, f: Function, routine: Routine) -> str:
        self.declare("i64", routine.symbol, ["i64"] * len(definition_of(routine).args.args))
        return f.value(f"ptrtoint ptr @{routine.symbol} to i64")

    def call(self, f: Function, routine: Any, *arguments: str | int, inlined: bool = False) -> str:
        assert isinstance(routine, Routine)
        if routine.kind == "intrinsic":
            return self._intrinsic(f, routine.function.__name__, list(map(str, arguments)))
        if inlined or routine.kind == "inline":
            return _Body(self, f, routine).write(list(map(str, arguments)))
        typed = [f"i64 {argument}" for argument in arguments]
        if routine.result is Int32:
            return f.value(f"sext i32 {self.call_typed(f, 'i32', routine.symbol, *typed)} to i64")
        return self.call_typed(f, "i64", routine.symbol, *typed)

    def _intrinsic(self, f: Function, name: str, arguments: list[str]) -> str:
        first, last = arguments[0], arguments[-1]
        if name in _ON_FLOATS:
            source, result, instruction = _ON_FLOATS[name]
            operands = [_from_word(f, word, source) for word in arguments]
            return _to_word(f, f.value(instruction.format(*operands)), result)
        match name:
            case "call_on_doubles" | "call_on_singles":
                type = "double" if name == "call_on_doubles" else "float"
                given = ", ".join(f"{type} {_from_word(f, word, type)}" for word in arguments[1:])
                return _to_word(f, f.value(f"call {type} {pointer(f, first)}({given})"), type)
            case "call_c":
                return _call_c(f, *arguments)
            case "below":
                return f.value(f"zext i1 {f.value(f'icmp ult i64 {first}, {last}')} to i64")
            case "leading_zeros":
                return self.call_typed(f, "i64", "llvm.ctlz.i64", f"i64 {first}", "i1 false")
            case "trailing_zeros":
                return self.call_typed(f, "i64", "llvm.cttz.i64", f"i64 {first}", "i1 true")
            case "prefetch":
                callee = self.declare("void", "llvm.prefetch.p0", ["ptr", "i32", "i32", "i32"])
                f.do(f"call {callee}(ptr {pointer(f, first)}, i32 0, i32 3, i32 1)")
                return "0"
            case "scratch":
                return f.value(f"ptrtoint ptr {f.slot(f'[{first} x i64]')} to i64")
            case "fetch_and_add":
                return f.value(f"atomicrmw add ptr {pointer(f, first)}, i64 {last} seq_cst")
            case "compare_and_swap":
                both = f.value(f"cmpxchg ptr {pointer(f, first)}, {words(arguments[1:])} seq_cst seq_cst")
                return f.value(f"extractvalue {{i64, i1}} {both}, 0")
            case "load_acquire":
                return f.value(f"load atomic i64, ptr {pointer(f, first)} acquire, align 8")
            case "store_release":
                f.do(f"store atomic i64 {last}, ptr {pointer(f, first)} release, align 8")
                return "0"
            case "address_of":
                return first
            case "read_float":
                return _to_word(f, self.call_typed(f, "double", "strtod", f"i64 {first}", f"i64 {last}"), "double")
            case "write_float":
                typed = [*(f"i64 {word}" for word in arguments[:-1]), f"double {_from_word(f, last, 'double')}"]
                return f.value(f"sext i32 {self.call_typed(f, 'i32', 'strfromd', *typed)} to i64")
        assert name == "call", name
        return f.value(f"call i64 {pointer(f, first)}({words(arguments[1:])})")


class _Place(NamedTuple):
    pointer: str
    bits: int
    kind: type[int]


def _constant(value: Value) -> int | None:
    return int(value.text) if value.text.lstrip("-").isdigit() else None


class _Body:
    """One copy of a routine's statements, inside `f`. `callers` are the routines that it is being copied into."""

    def __init__(self, module: Module, f: Function, routine: Routine, callers: tuple[Routine, ...] = ()) -> None:
        self._module, self._f, self._routine, self._callers = module, f, routine, callers
        self._variables: dict[str, _Place] = {}
        self._loops: list[Loop] = []
        self._result, self._end = f.slot("i64"), f.label()

    def write(self, arguments: Sequence[str]) -> str:
        f, definition = self._f, definition_of(self._routine)
        for parameter, argument in zip(definition.args.args, arguments, strict=True):
            self._assign(
                ast.Name(parameter.arg), Value(argument, self._routine.function.__annotations__[parameter.arg])
            )
        self._statements(definition.body)
        f.start(self._end)
        return f.value(f"load i64, ptr {self._result}")

    def _refuse(self, node: ast.stmt | ast.expr, cause: str | None = None) -> NoReturn:
        refuse(self._routine, node, cause or quoted(node))

    def _statements(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, statement: ast.stmt) -> None:
        f = self._f
        match statement:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(ast.Call() as call):
                self._call(call, needs_result=False)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                for target, result in zip(targets, [self._value(value) for value in values], strict=True):
                    self._assign(target, result)
            case ast.Assign([target], value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, operator, value):
                place = self._place(target)
                self._store(place, self._arithmetic(statement, self._load(place), operator, self._value(value)).text)
            case ast.Return(returned):
                if bool(returned) != self._routine.has_result:
                    self._refuse(statement, f"{quoted(statement)} does not fit the annotation of the result")
                word = self._as(self._routine.result, self._value(returned), returned) if returned else 0
                f.do(f"store i64 {word}, ptr {self._result}")
                f.jump(self._end)
            case ast.If(test, body, orelse):
                self._branch(test, lambda: self._statements(body), lambda: self._statements(orelse))
            case ast.While(test, body):
                with f.loop() as loop:
                    self._require(test, loop.done)
                    self._loop_body(loop, body)
            case ast.For(target, ast.Call(function, limits), body) if (
                self._global(function) is range and 0 < len(limits) < 4
            ):
                self._count(target, limits, body)
            case ast.Break() | ast.Continue():
                f.jump(self._loops[-1].done if isinstance(statement, ast.Break) else self._loops[-1].again)
            case _:
                self._refuse(statement)

    def _branch(self, test: ast.expr, if_true: Callable[[], None], if_false: Callable[[], None]) -> None:
        f = self._f
        otherwise, after = f.label(), f.label()
        self._require(test, otherwise)
        if_true()
        f.jump(after)
        f.start(otherwise)
        if_false()
        f.start(after)

    def _loop_body(self, loop: Loop, body: Sequence[ast.stmt]) -> None:
        self._loops.append(loop)
        self._statements(body)
        self._loops.pop()

    def _count(self, target: ast.expr, limits: Sequence[ast.expr], body: Sequence[ast.stmt]) -> None:
        f, values = self._f, [self._value(limit) for limit in limits]
        start, end, step = [Value("0"), *values, Value("1")] if len(values) == 1 else [*values, Value("1")][:3]
        predicate, counter = "slt" if self._counts_up(step, limits[-1]) else "sgt", f.slot("i64")
        f.do(f"store i64 {start.text}, ptr {counter}")
        with f.loop() as loop:
            position = f.value(f"load i64, ptr {counter}")
            f.leave_unless(f.value(f"icmp {predicate} i64 {position}, {end.text}"), loop.done)
            self._assign(target, Value(position))
            onward = f.label()
            self._loop_body(Loop(onward, loop.done), body)
            f.start(onward)
            f.do(f"store i64 {f.value(f'add i64 {position}, {step.text}')}, ptr {counter}")

    def _counts_up(self, step: Value, written: ast.expr) -> bool:
        if known := _constant(step):
            return known > 0
        if not (isinstance(written, ast.Call) and self._global(written.func) is abs):
            self._refuse(written, f"the step {quoted(written)} is neither `abs(...)` nor a constant other than 0")
        return True

    def _require(self, test: ast.expr, otherwise: str, expected: bool = True) -> None:
        """Falls through if the test's truth is as expected."""
        f = self._f
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            self._require(test.operand, otherwise, not expected)
        elif isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) == expected:
            for operand in test.values:
                self._require(operand, otherwise, expected)
        elif isinstance(test, ast.BoolOp):
            onward = f.label()
            for operand in test.values:
                self._require(operand, onward, not expected)
            f.jump(otherwise)
            f.start(onward)
        else:
            truth, onward = self._truth(test), f.label()
            yes, no = (onward, otherwise) if expected else (otherwise, onward)
            f.terminate(f"br i1 {truth}, label %{yes}, label %{no}")
            f.start(onward)

    def _truth(self, test: ast.expr) -> str:
        match test:
            case ast.Compare(left, [operator], [right]) if type(operator) in _PREDICATES:
                a, b = self._value(left).text, self._value(right).text
                return self._f.value(f"icmp {_PREDICATES[type(operator)]} i64 {a}, {b}")
            case ast.Compare():
                self._refuse(test)
        return self._f.value(f"icmp ne i64 {self._value(test).text}, 0")

    def _global(self, node: ast.expr) -> object:
        """What a name of the routine's module, or an attribute of one, stands for. Otherwise it is `_NOT_GLOBAL`."""
        function = self._routine.function
        if isinstance(node, ast.Name) and node.id not in function.__code__.co_varnames:
            names: Mapping[str, object] = ChainMap(function.__globals__, vars(builtins))
            return names[node.id] if node.id in names else self._refuse(node, f"{quoted(node)} is not defined")
        if isinstance(node, ast.Attribute) and (owner := self._global(node.value)) is not _NOT_GLOBAL:
            if not hasattr(owner, node.attr):
                self._refuse(node, f"{quoted(node)} is not defined")
            return getattr(owner, node.attr)
        return _NOT_GLOBAL

    def _place(self, node: ast.expr) -> _Place:
        f = self._f
        match node:
            case ast.Name(name):
                return self._variables[name]
            case ast.Attribute(owner, name):
                struct = self._value(owner)
                if not isinstance(field := getattr(struct.kind, name, None), Field) or not is_word_type(field.type):
                    self._refuse(node, f"`{struct.kind.__name__}` has no field `{name}` of `int` or a pointer type")
                return _Place(pointer(f, struct.text, 8 * field.position), 64, field.type)
            case ast.Subscript(owner, index):
                array, position = self._value(owner), self._value(index).text
                if not issubclass(array.kind, Array):
                    self._refuse(node, f"{quoted(owner)} is `{array.kind.__name__}`, which is no array")
                bits = 8 * ctypes.sizeof(array.kind.element)
                address = f.value(f"getelementptr i{bits}, ptr {pointer(f, array.text)}, i64 {position}")
                return _Place(address, bits, int)
        return self._refuse(node)

    def _as(self, kind: type[int], value: Value, node: ast.expr) -> str:
        """Python would go on with the value's own pointer type."""
        if issubclass(kind, Pointer) and issubclass(value.kind, Pointer) and kind is not value.kind:
            self._refuse(node, f"{quoted(node)} is both `{kind.__name__}` and `{value.kind.__name__}`")
        return value.text

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name) and target.id not in self._variables:
            self._variables[target.id] = _Place(self._f.slot("i64"), 64, value.kind)
        place = self._place(target)
        self._store(place, self._as(place.kind, value, target))

    def _store(self, place: _Place, word: str) -> None:
        stored = word if place.bits == 64 else self._f.value(f"trunc i64 {word} to i{place.bits}")
        self._f.do(f"store i{place.bits} {stored}, ptr {place.pointer}, align 1")

    def _load(self, place: _Place) -> Value:
        address, bits, kind = place
        loaded = self._f.value(f"load i{bits}, ptr {address}, align 1")
        if bits < 64:
            loaded = self._f.value(f"{'zext' if bits == 8 else 'sext'} i{bits} {loaded} to i64")
        return Value(loaded, kind)

    def _value(self, node: ast.expr) -> Value:
        f = self._f
        match node:
            case ast.Constant(number):
                return self._word(number, node)
            case ast.UnaryOp(ast.USub(), operand):
                value = self._value(operand)
                known = _constant(value)
                return Value(f.value(f"sub i64 0, {value.text}") if known is None else signed(-known))
            case ast.BinOp(left, operator, right):
                return self._arithmetic(node, self._value(left), operator, self._value(right))
            case ast.Compare():
                return Value(f.value(f"zext i1 {self._truth(node)} to i64"))
            case ast.IfExp():
                return self._conditional(node)
            case ast.Call():
                return self._call(node, needs_result=True)
        constant = self._global(node)
        return self._load(self._place(node)) if constant is _NOT_GLOBAL else self._word(constant, node)

    def _word(self, constant: object, node: ast.expr) -> Value:
        if isinstance(constant, Pointer):  # the code is kept for other processes
            self._refuse(node, f"{quoted(node)} is an address")
        if not isinstance(constant, int) or not -(2**63) <= constant < 2**64:
            self._refuse(node, f"{quoted(node)} is not a 64-bit word")
        return Value(signed(constant))

    def _arithmetic(self, node: ast.stmt | ast.expr, left: Value, operator: ast.operator, right: Value) -> Value:
        opcode, known = _ARITHMETIC.get(type(operator)) or self._refuse(node), _constant(right)
        if opcode in ("udiv", "urem") and known == 0:
            self._refuse(node, f"{quoted(node)} divides by zero")
        if opcode in ("shl", "lshr") and known is not None and not 0 <= known < 64:
            self._refuse(node, f"{quoted(node)} does not shift by 0 to 63 bits")
        return Value(self._f.value(f"{opcode} i64 {left.text}, {right.text}"))

    def _conditional(self, node: ast.IfExp) -> Value:
        result, kinds = _Place(self._f.slot("i64"), 64, int), set()

        def choose(operand: ast.expr) -> None:
            value = self._value(operand)
            kinds.add(value.kind)
            self._store(result, value.text)

        self._branch(node.test, lambda: choose(node.body), lambda: choose(node.orelse))
        if len(pointers := {kind for kind in kinds if issubclass(kind, Pointer)}) > 1:
            self._refuse(node, f"{quoted(node)} has two pointer types")
        return self._load(result._replace(kind=pointers.pop() if pointers else int))

    def _llvm(self, symbol: str, *arguments: Value) -> Value:
        return Value(self._module.call_typed(self._f, "i64", symbol, *(f"i64 {each.text}" for each in arguments)))

    def _call(self, node: ast.Call, needs_result: bool) -> Value:
        callee = self._global(node.func)
        match callee, node.args:
            case Routine(has_result=False), _ if needs_result:
                self._refuse(node, f"{quoted(node.func)} has no result")
            case Routine() as routine, _:
                return Value(self._call_routine(routine, node), routine.result)
            case builtins.ord, [ast.Constant(str(character))] if len(character) == 1:
                return Value(str(ord(character)))
            case builtins.min | builtins.max, [a, b]:
                return self._llvm("llvm.smin.i64" if callee is min else "llvm.smax.i64", self._value(a), self._value(b))
            case builtins.abs, [operand]:
                word = f"i64 {self._value(operand).text}"
                return Value(self._module.call_typed(self._f, "i64", "llvm.abs.i64", word, "i1 false"))
            case type() as kind, [operand] if issubclass(kind, Pointer):
                return Value(self._value(operand).text, kind)
        return self._refuse(node)

    def _call_routine(self, routine: Routine, node: ast.Call) -> str:
        if routine.kind == "intrinsic":
            return self._module.call(self._f, routine, *self._intrinsic_arguments(routine, node))
        parameters, annotations = definition_of(routine).args.args, routine.function.__annotations__
        if len(node.args) != len(parameters):
            self._refuse(node, f"{quoted(node.func)} takes {counted(len(parameters), 'argument')}")
        pairs = zip(parameters, node.args, strict=True)
        arguments = [self._as(annotations[parameter.arg], self._value(given), given) for parameter, given in pairs]
        if routine.kind != "inline":
            return self._module.call(self._f, routine, *arguments)
        if routine in (callers := (*self._callers, self._routine)):
            self._refuse(node, f"{quoted(node.func)} is `inline` and recursive")
        return _Body(self._module, self._f, routine, callers).write(arguments)

    def _intrinsic_arguments(self, routine: Routine, node: ast.Call) -> list[str]:
        name, least = routine.function.__name__, routine.function.__code__.co_argcount
        if len(node.args) < least or (len(node.args) > least and name != "call"):
            self._refuse(node, f"{quoted(node.func)} takes {counted(least, 'argument')}")
        if name == "address_of":
            if not isinstance(function := self._global(node.args[0]), Routine) or function.kind != "native":
                self._refuse(node, f"{quoted(node.args[0])} is not a native function")
            return [self._module.address(self._f, function)]
        values = [self._value(operand) for operand in node.args]
        if name == "scratch" and (_constant(values[0]) or 0) <= 0:
            self._refuse(node, f"{quoted(node.args[0])} is not a positive constant")
        return [value.text for value in values]
