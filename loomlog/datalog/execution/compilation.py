"""The two ways to get a program's code: all of it in advance, or bytecode whose hot parts are compiled later."""

from collections.abc import Collection
from typing import NamedTuple

from loomlog.datalog.execution.store import Shapes
from loomlog.datalog.execution.tiers import Tiers
from loomlog.datalog.hosted import hosted_names
from loomlog.datalog.machine import library
from loomlog.datalog.machine.loader import Image, Object
from loomlog.datalog.outline import Outline
from loomlog.datalog.schedule import Stage, Storage
from loomlog.datalog.syntax import Program


class Compilation(NamedTuple):
    storage: Storage
    stages: list[Stage]
    image: Image | None = None
    tiers: Tiers | None = None  # if the stages are bytecode; only then can numbers start with 32 bits
    constants: Collection[str] = ()  # the first symbols, in the order of their numbers


def _identity(outline: Outline, wanted: Collection[str], counted: Collection[str]) -> tuple[object, ...]:
    return outline.identity, sorted(wanted), sorted(counted)


def in_advance(program: Program, outline: Outline, wanted: Collection[str], counted: Collection[str]) -> Compilation:
    """Joins run in their written order, and numbers have 64 bits."""

    def compile_all() -> tuple[Storage, Object | None, list[Stage]]:
        from loomlog.datalog.codegen.objects import compile_stages
        from loomlog.datalog.planning.stages import Stages, checked_clauses

        stages = Stages(program, checked_clauses(program, outline.types, counted), wanted, counted)
        shapes = Shapes(stages.storage.schemas, narrow=False)
        return stages.storage, *compile_stages(stages, shapes, hosted_names(outline.types), program.symbols)

    storage, code, stages = library.cached(("code", _identity(outline, wanted, counted)), compile_all)
    return Compilation(storage, stages, library.load(code) if code else None, constants=outline.symbols)


def in_tiers(
    program: Program, outline: Outline, wanted: Collection[str], counted: Collection[str], in_python: Collection[str]
) -> Compilation:
    def prepare() -> tuple[Storage, list[Stage], list[str]]:
        from loomlog.datalog.planning.enumeration import constants_in_order
        from loomlog.datalog.preparation import prepared

        storage, stages = prepared(program, outline, wanted, counted)
        return storage, stages, constants_in_order(stages, outline.stated)

    storage, stages, constants = library.cached(("bytecode", _identity(outline, wanted, counted)), prepare)
    library.optimize_runtime()
    return Compilation(storage, stages, tiers=Tiers(hosted_names(outline.types), in_python), constants=constants)
