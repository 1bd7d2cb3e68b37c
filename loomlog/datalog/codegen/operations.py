"""A function for each built-in operation, for the interpreter. They are written as they are in compiled rules."""

from loomlog.datalog.hosted import BUILT_IN
from loomlog.datalog.language.signatures import PREFIX, STRING_TESTS, UNIFORM
from loomlog.datalog.machine.loader import Object, laid_out
from loomlog.datalog.packing import NOWHERE
from loomlog.datalog.planning.steps import Test
from loomlog.datalog.schedule import Schema, layout_of
from loomlog.datalog.syntax import NUMERIC, PRIMITIVES, Call, Variable

_COMPARISONS = ("=", "!=", "<", "<=", ">", ">=")
_STRING_TESTS = [f"{negation}{test}" for test in STRING_TESTS for negation in ("", "!")]
_ARITIES = {"autoinc": 0, "strlen": 1, "substr": 3, "precedes": 3, "advance": 4, **dict.fromkeys(PREFIX.values(), 1)}
_OPERATIONS = [
    *(
        (functor, primitive)
        for functor, primitives in UNIFORM.items()
        for primitive in primitives
        if functor not in ("range", "sum", "cat") and (functor, primitive) != ("+", "symbol")
    ),
    *((f"to_{target}", source) for target in (*NUMERIC, "string") for source in NUMERIC),
    *((f"to_{target}", "symbol") for target in NUMERIC),
    *((functor, primitive) for functor in ("direction", "precedes", "advance") for primitive in NUMERIC),
    *((operator, primitive) for operator in _COMPARISONS for primitive in PRIMITIVES),
    *((functor, "symbol") for functor in (*_STRING_TESTS, "strlen", "substr")),
    ("autoinc", "number"),
]
NUMBERS = {operation: number for number, operation in enumerate(_OPERATIONS)}


def compile_operations() -> tuple[Object, list[str]]:
    """With the names of the functions. Each takes its arguments from its operands, and puts its result in the first."""
    from loomlog.datalog.codegen.access import Access
    from loomlog.datalog.codegen.terms import Terms
    from loomlog.datalog.machine.compiler import compile_object
    from loomlog.datalog.machine.translator import Module

    module, names = Module(), [f"operation{number}" for number in NUMBERS.values()]
    for name, (functor, primitive) in zip(names, _OPERATIONS, strict=True):
        access = Access(module, name, lambda _: layout_of(Schema(()), False), optimize=False)
        terms, f = Terms(access, [*BUILT_IN], {}), access.f
        arity = _ARITIES.get(functor, 1 if functor.startswith("to_") else 2)
        terms.values = {str(position): access.cell("%operands", 8 * position + 1) for position in range(arity)}
        arguments = [Variable(name, NOWHERE) for name in terms.values]
        if functor in (*_COMPARISONS, *_STRING_TESTS):
            result = f.value(f"zext i1 {terms.holds(Test(functor, arguments[0], arguments[1], primitive))} to i64")
        else:
            result = terms.value(Call(functor, tuple(arguments), NOWHERE, primitive))
        access.store("%operands", [result])
        f.terminate("ret i64 0")
        access.finish()
    return laid_out(compile_object(str(module), optimize=False)), names
