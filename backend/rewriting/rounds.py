"""Asks the rules and does what they say, until they have no more to say."""

from dataclasses import replace
from functools import cache

from loomlog.backend.analysis import Rules
from loomlog.backend.rewriting.editor import Editor
from loomlog.backend.rewriting.loads import replace_loads
from loomlog.backend.rewriting.orders import RELATIONS, Orders
from loomlog.backend.rewriting.preloads import Preloads
from loomlog.backend.rewriting.remarks import Remarks
from loomlog.backend.rewriting.stores import Deferrals
from loomlog.diagnostics import Diagnostic
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Block, Function, Instruction


def rewrite(subject: Functions, rules: Rules) -> tuple[bool, list[Diagnostic]]:
    """Whether it changed a function, and the remarks. Each round leaves fewer accesses, or shallower ones."""
    remarks, is_changed = Remarks(subject), False
    while subject.functions:
        orders = Orders(rules.entry("llvm/opt").conclude(subject, RELATIONS))
        owners = {each: function for function in subject.functions for each in function.instructions()}
        editors = _carry_out(orders, owners, remarks)
        is_changed |= bool(editors)
        for editor in editors.values():
            editor.finish()
        for op in orders.grouped("obstacle"):
            if owners[op] not in editors:
                remarks.stayed(op, orders)
        for function, reasons in orders.grouped("left_alone").items():
            remarks.left_alone(function, reasons[0])
        subject = replace(subject, functions=[function for function in subject.functions if function in editors])
    return is_changed, remarks.all()


def _carry_out(orders: Orders, owners: dict[Instruction, Function], remarks: Remarks) -> dict[Function, Editor]:
    editors: dict[Function, Editor] = {}

    def editor_of(op: Instruction) -> Editor:
        function = owners[op]
        return editors.get(function) or editors.setdefault(function, Editor(function))

    for store, later in orders.grouped("remove_store").items():
        editor_of(store).remove(store)
        remarks.done("dead-store", store, later)
    preloads = cache(lambda editor: Preloads(editor, orders))
    for group, rows in orders.grouped("replace_load").items():
        loads, scope = [load for load, _ in rows], rows[0][1]
        header = scope if isinstance(scope, Block) else None
        editor = editor_of(group)
        replace_loads(loads, preloads(editor).hoist(group, header) if header else {}, editor, orders)
        for load in loads:
            providers = sorted(orders.about("take_from", load), key=lambda provider: bool(provider.result))
            kind = "hoisted" if header else "repeated" if providers[0].result else "forwarded"
            remarks.done(f"{kind}-load", load, providers)
    deferrals = cache(lambda editor: Deferrals(editor, orders))
    for first, rows in orders.grouped("defer_store").items():
        if deferrals(editor_of(first)).defer([store for store, _ in rows]):
            for store, reason in rows:
                remarks.done(f"{reason}-store", store)
    return editors
