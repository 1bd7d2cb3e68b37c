"""Compiles the table that says what instructions compute. docs/registers.md has its format."""

import ast
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from loomlog.diagnostics import LoomlogError
from loomlog.frontend.assembly.lanes.primitives import FLOAT_OPERATORS, NAMES, PRIMITIVES, Scope
from loomlog.frontend.assembly.lanes.values import Node

Expression = Callable[[Scope], Node]

_ENCODING = re.compile(r"(?:_e32|_e64)?(?:_dpp8?|_sdwa)?$")
_INTEGER_TYPE = re.compile(r"[biu](?:16|24|32|64)")
_TYPE = re.compile(r"([bfiu]|high|whole)(16|24|32|64)|mask|slot|label")
_OPERATORS: dict[type, str] = {
    ast.Add: "sum",
    ast.Sub: "difference",
    ast.Mult: "product",
    ast.BitAnd: "mask",
    ast.BitOr: "union",
    ast.BitXor: "toggle",
    ast.LShift: "shift left",
    ast.RShift: "shift right",
}
# Whether the operands are swapped, and whether the result is negated.
_ORDERS: dict[type, tuple[bool, bool]] = {
    ast.Lt: (False, False),
    ast.Gt: (True, False),
    ast.GtE: (False, True),
    ast.LtE: (True, True),
    ast.Eq: (False, False),
    ast.NotEq: (False, True),
}
_HELPER, _DPP = "-", "dpp"


class Type(NamedTuple):
    kind: str
    bits: int


class Formula(NamedTuple):
    results: tuple[Type, ...]
    sources: tuple[Type, ...]
    statements: tuple[tuple[str, Expression], ...]
    scc: Expression | None
    names: frozenset[str]  # all that its text has
    width: int
    is_plain: bool  # one word comes from whole words, and nothing else is read
    is_logic: bool  # it may work on lane masks
    is_packed: bool
    is_opaque: bool
    needs_float: bool  # it is only worth following from an integer


class Formulas:
    def __init__(self, rows: Iterable[Sequence[str]]) -> None:
        self._rows = {name: (signature, text) for names, signature, text in rows for name in names.split()}
        self.controls = frozenset(name for name, row in self._rows.items() if row[0] == _DPP)
        self.helper, self._of_name = cache(self._helper), cache(self._formula)

    def formula(self, opcode: str) -> Formula | None:
        """By the opcode without its encoding, or else without its last type too, if that is an integer's."""
        return self._of_name(_ENCODING.sub("", opcode.replace("v_dual_", "v_"), count=1))

    def _formula(self, name: str) -> Formula | None:
        stem, _, last = name.rpartition("_")
        row = self._rows.get(name) or (self._rows.get(stem) if _INTEGER_TYPE.fullmatch(last) else None)
        if row is None or "=" not in row[0]:
            return None
        signature, text = row
        if not _INTEGER_TYPE.fullmatch(last) and not set(signature).isdisjoint("TLK"):
            return None
        spelt = {"T": last, "L": last, "K": f"{last[:1]}16"}
        words = [[spelt.get(word, word) for word in side.split() if word != "packed"] for side in signature.split("=")]
        results, sources = (tuple([_type(name, word) for word in side]) for side in (words[0], words[-1]))
        is_wide = any(each.bits == 64 or each == ("high", 32) for each in results + sources)
        statements = dict(self._statements(name, text, last[:1] == "i"))
        scc, names = statements.pop("scc", None), frozenset(re.findall(r"[a-z]\w*", text))
        is_plain = len(results) == 1 and all(kind in "biu" and bits == 32 for kind, bits in results + sources)
        return Formula(
            results,
            sources,
            tuple(statements.items()),
            scc,
            names,
            64 if is_wide else 32,
            is_plain=is_plain and "L" not in signature and names.isdisjoint(("old", "carry")),
            is_logic="L" in signature,
            is_packed="packed" in signature,
            is_opaque=text.startswith("opaque("),
            needs_float=("f", 32) in sources and not names.isdisjoint(FLOAT_OPERATORS),
        )

    def _statements(self, name: str, text: str, is_signed: bool) -> list[tuple[str, Expression]]:
        try:
            return [self._statement(each, is_signed) for each in ast.parse(text).body]
        except (SyntaxError, RecursionError) as error:
            raise _refusal(name, str(getattr(error, "msg", "it calls itself"))) from None

    def _statement(self, tree: ast.stmt, is_signed: bool) -> tuple[str, Expression]:
        match tree:
            case ast.Expr(value):
                return "d", self._expression(value, is_signed)
            case ast.Assign([ast.Name(target)], value):
                return target, self._expression(value, is_signed)
        raise SyntaxError(f"`{ast.unparse(tree)}` is no assignment")

    def _helper(self, name: str, is_signed: bool) -> Callable[[Scope, Sequence[Node]], Node]:
        statements = self._statements(name, self._rows[name][1], is_signed)

        def call(outer: Scope, arguments: Sequence[Node]) -> Node:
            names = dict(zip("abc", arguments, strict=False)) if arguments else outer.names
            scope = Scope(outer.wave, outer.width, outer.settings, names)
            for target, expression in statements:
                scope.names[target] = expression(scope)
            return scope.names["d"]

        return call

    def _expression(self, tree: ast.expr, is_signed: bool) -> Expression:
        def compiled(*trees: ast.expr) -> list[Expression]:
            return [self._expression(each, is_signed) for each in trees]

        match tree:
            case ast.Constant(int(number)):
                return lambda scope: scope.values.constant(number & (1 << scope.width) - 1)
            case ast.Name(name):
                implied = NAMES.get(name) or (lambda scope: scope.setting(name))
                return lambda scope: scope.names.get(name) or implied(scope)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                prefix = "signed " if is_signed and isinstance(operator, ast.RShift) else ""
                return _binary(prefix + _OPERATORS[type(operator)], *compiled(left, right))
            case ast.UnaryOp(ast.USub(), operand):
                return _binary("difference", *compiled(ast.Constant(0), operand))
            case ast.UnaryOp(ast.Invert(), operand):
                return _binary("toggle", *compiled(operand, ast.Constant(-1)))
            case ast.UnaryOp(ast.Not(), operand):
                return _negated(*compiled(operand))
            case ast.Compare(left, [order], [right]) if type(order) in _ORDERS:
                is_swapped, is_negated = _ORDERS[type(order)]
                name = "equal" if isinstance(order, ast.Eq | ast.NotEq) else "signed less" if is_signed else "less"
                test = _binary(name, *(compiled(right, left) if is_swapped else compiled(left, right)))
                return _negated(test) if is_negated else test
            case ast.IfExp(condition, if_true, if_false):
                return _chosen(*compiled(condition, if_true, if_false))
            case ast.Call(ast.Name(name), trees, []) if name in PRIMITIVES or self._rows.get(name, "?")[0] == _HELPER:
                function, arguments = PRIMITIVES.get(name) or self.helper(name, is_signed), compiled(*trees)
                return lambda scope: function(scope, [each(scope) for each in arguments])
        raise SyntaxError(f"`{ast.unparse(tree)}` has no meaning")


def _type(name: str, word: str) -> Type:
    if not (found := _TYPE.fullmatch(word)):
        raise _refusal(name, f"`{word}` is no type")
    return Type(found[1], int(found[2])) if found[1] else Type(word, 32)


def _refusal(name: str, problem: str) -> LoomlogError:
    return LoomlogError("rules", f"in instruction_formula.facts, the row of `{name}` cannot be read: {problem}")


def _binary(operator: str, left: Expression, right: Expression) -> Expression:
    return lambda scope: scope.values.operate(operator, scope.width, left(scope), right(scope))


def _negated(operand: Expression) -> Expression:
    return lambda scope: scope.values.negation(scope.values.is_nonzero(operand(scope)))


def _chosen(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    def choose(scope: Scope) -> Node:
        truth = scope.values.is_nonzero(condition(scope))
        if truth.value >= 0:
            return if_true(scope) if truth.value else if_false(scope)
        return scope.values.choice(truth, if_true(scope), if_false(scope))

    return choose
