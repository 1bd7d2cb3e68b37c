"""Asks the rules and does what they say, until they have no more to say."""

from collections import defaultdict
from dataclasses import replace

from loomlog.backend.analysis import Rules
from loomlog.backend.llvm_optimizer.editor import Editor
from loomlog.backend.llvm_optimizer.loads import replace_loads
from loomlog.backend.llvm_optimizer.orders import Orders
from loomlog.backend.llvm_optimizer.remarks import Remarks
from loomlog.backend.llvm_optimizer.stores import defer_stores
from loomlog.diagnostics import Diagnostic
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Block, Function, Instruction
from loomlog.frontend.llvm.promises import drop_promises

MOST_ROUNDS = 64  # a load leaves one loop in each, and a chain of dependent loads loses one link


def rewrite(subject: Functions, rules: Rules) -> tuple[bool, list[Diagnostic]]:
    """Whether it changed a function, and the remarks. Each round leaves fewer accesses, or shallower ones."""
    remarks, is_changed = Remarks(subject), False
    for _ in range(MOST_ROUNDS):
        if not subject.functions:
            break
        orders = Orders(rules.entry("llvm/opt").conclude(subject))
        owners = {each: function for function in subject.functions for each in function.instructions()}
        changed = _carry_out(orders, owners, remarks)
        is_changed |= bool(changed)
        for op in orders.grouped("remarked_obstacle"):
            if owners[op] not in changed:
                remarks.stayed(op, orders)
        for function, reasons in orders.grouped("left_alone").items():
            remarks.left_alone(function, reasons[0])
        subject = replace(subject, functions=[function for function in subject.functions if function in changed])
    for function in subject.functions:
        remarks.unfinished(function, MOST_ROUNDS)
    return is_changed, remarks.all()


def _carry_out(orders: Orders, owners: dict[Instruction, Function], remarks: Remarks) -> set[Function]:
    """Gives the functions that it changed. Each has orders of one kind."""
    for op, dropped in orders.grouped("drop_promise").items():
        drop_promises(op, dropped)
    changed = set()
    for relation, apply in (("remove_store", _remove), ("replace_load", _replace), ("defer_store", _defer)):
        subjects: dict[Function, list[Instruction]] = defaultdict(list)
        for op in orders.grouped(relation):
            subjects[owners[op]].append(op)
        for function, ops in subjects.items():
            editor = Editor(function)
            apply(ops, editor, orders, remarks)
            editor.finish()
            changed.add(function)
    return changed


def _remove(stores: list[Instruction], editor: Editor, orders: Orders, remarks: Remarks) -> None:
    for store in stores:
        editor.remove(store)
        remarks.done("dead-store", store, orders, orders.about("remove_store", store))


def _replace(groups: list[Instruction], editor: Editor, orders: Orders, remarks: Remarks) -> None:
    replace_loads(groups, editor, orders)
    for load, scope in (row for group in groups for row in orders.about("replace_load", group)):
        providers = orders.about("shown_provider", load)
        is_stored = any(not provider.result for provider in providers)
        kind = "hoisted" if isinstance(scope, Block) else "forwarded" if is_stored else "repeated"
        remarks.done(f"{kind}-load", load, orders, providers)


def _defer(groups: list[Instruction], editor: Editor, orders: Orders, remarks: Remarks) -> None:
    for group in defer_stores(groups, editor, orders):
        for store, reason in orders.about("defer_store", group):
            remarks.done(f"{reason}-store", store, orders)
