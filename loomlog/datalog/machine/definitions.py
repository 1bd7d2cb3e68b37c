"""Finds the syntax tree of a routine, and checks its signature, its kinds of node, and definite assignment."""

import ast
import linecache
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NoReturn

from loomlog.datalog.machine.routines import Int32, Routine

_STATEMENTS = (ast.Expr, ast.Assign, ast.AugAssign, ast.Return, ast.If, ast.While, ast.For, ast.Break, ast.Continue)
_OPERATIONS = (ast.UnaryOp, ast.BinOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call)
_NODES = (*_STATEMENTS, *_OPERATIONS, ast.Pass, ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Tuple)

_Node = ast.stmt | ast.expr | ast.arg | ast.keyword
_Assigned = (
    frozenset[str] | None
)  # the variables that have a value on every path to a place; None if no path leads there


def refuse(routine: Routine, node: _Node, cause: str) -> NoReturn:
    _refuse_at(routine, node.lineno, node.col_offset, cause)


def _refuse_at(routine: Routine, line: int, column: int, cause: str) -> NoReturn:
    file = routine.function.__code__.co_filename
    raise SyntaxError(f"not in the native subset: {cause}", (file, line, column + 1, linecache.getline(file, line)))


def quoted(node: _Node) -> str:
    return f"`{ast.unparse(node).splitlines()[0]}`"


@cache
def _functions_by_line(file: str) -> dict[int, ast.FunctionDef]:
    """A function's first line is that of its first decorator."""
    functions = (node for node in ast.parse(Path(file).read_bytes()).body if isinstance(node, ast.FunctionDef))
    return {min([node.lineno, *(each.lineno for each in node.decorator_list)]): node for node in functions}


@cache
def definition_of(routine: Routine) -> ast.FunctionDef:
    code = routine.function.__code__
    definition = _functions_by_line(code.co_filename).get(code.co_firstlineno)
    if not definition or definition.name != code.co_name:
        _refuse_at(routine, code.co_firstlineno, 0, "a routine that is not a plain `def` at the top of its module")
    _check_signature(routine, definition)
    if routine.kind != "external":
        _check_nodes(routine, definition)
        parameters = frozenset(parameter.arg for parameter in definition.args.args)
        if _Assignments(routine).after(definition.body, parameters) is not None and routine.has_result:
            refuse(routine, definition.body[-1], f"`{definition.name}` may end without a result")
    return definition


def is_word_type(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, int) and annotation not in (bool, Int32)


def _check_signature(routine: Routine, definition: ast.FunctionDef) -> None:
    parameters, annotations = definition.args, routine.function.__annotations__
    for other in filter(None, [*parameters.posonlyargs, parameters.vararg, *parameters.kwonlyargs, parameters.kwarg]):
        refuse(routine, other, f"`{other.arg}` is not a plain parameter")
    for default in parameters.defaults:
        refuse(routine, default, "a default value")
    for parameter in parameters.args:
        if not is_word_type(annotations.get(parameter.arg)):
            refuse(routine, parameter, f"`{parameter.arg}` is not annotated with `int` or a pointer type")
    result = annotations.get("return", "missing")
    if not (result is None or is_word_type(result) or (result is Int32 and routine.kind == "external")):
        refuse(routine, definition, "the result is not annotated with `None`, `int` or a pointer type")


def _check_nodes(routine: Routine, definition: ast.FunctionDef) -> None:
    for node in (node for statement in definition.body for node in ast.walk(statement)):
        if isinstance(node, ast.keyword):
            refuse(routine, node, "a keyword argument")
        if isinstance(node, (ast.While, ast.For)) and node.orelse:
            refuse(routine, node, "a loop with `else`")
        if isinstance(node, (ast.stmt, ast.expr)) and not isinstance(node, _NODES):
            refuse(routine, node, quoted(node))


def _joined(*paths: _Assigned) -> _Assigned:
    reached = [assigned for assigned in paths if assigned is not None]
    return frozenset.intersection(*reached) if reached else None


class _Assignments:
    """Where Python would raise `UnboundLocalError`, machine code would go on with any value."""

    def __init__(self, routine: Routine) -> None:
        self._routine = routine
        self._breaks: list[list[_Assigned]] = []

    def after(self, statements: Sequence[ast.stmt], assigned: _Assigned) -> _Assigned:
        for statement in statements:
            if assigned is None:
                refuse(self._routine, statement, "a statement that is never reached")
            assigned = self._after_one(statement, assigned)
        return assigned

    def _after_one(self, statement: ast.stmt, assigned: frozenset[str]) -> _Assigned:
        match statement:
            case ast.Assign(targets, value):
                for part in (value, *targets):
                    assigned = self._evaluated(part, assigned)
            case ast.AugAssign(target, _, value):
                if isinstance(target, ast.Name):
                    self._read(target, assigned)
                return self._evaluated(value, self._evaluated(target, assigned))
            case ast.Expr(value):
                return self._evaluated(value, assigned)
            case ast.If(test, body, orelse):
                self._evaluated(test, assigned)
                return _joined(self.after(body, assigned), self.after(orelse, assigned))
            case ast.While(test, body):
                breaks = self._loop(body, self._evaluated(test, assigned))
                return _joined(*breaks) if isinstance(test, ast.Constant) and test.value else assigned
            case ast.For(target, values, body):
                self._loop(body, self._evaluated(target, self._evaluated(values, assigned)))
            case ast.Return(result):
                if result:
                    self._evaluated(result, assigned)
                return None
            case ast.Break():
                self._breaks[-1].append(assigned)
                return None
            case ast.Continue():
                return None
        return assigned

    def _loop(self, body: Sequence[ast.stmt], assigned: _Assigned) -> list[_Assigned]:
        """What is assigned at each `break`."""
        self._breaks.append([])
        self.after(body, assigned)
        return self._breaks.pop()

    def _evaluated(self, node: ast.AST, assigned: frozenset[str]) -> frozenset[str]:
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            return assigned | {node.id}
        if isinstance(node, ast.Name):
            self._read(node, assigned)
        for part in ast.iter_child_nodes(node):
            assigned = self._evaluated(part, assigned)
        return assigned

    def _read(self, name: ast.Name, assigned: frozenset[str]) -> None:
        if name.id not in assigned and name.id in self._routine.function.__code__.co_varnames:
            refuse(self._routine, name, f"`{name.id}` may be read before it is assigned")
