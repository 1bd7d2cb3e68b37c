"""Applies an instruction's formula to its operands, with their selectors and modifiers."""

from collections.abc import Sequence
from functools import partial

from loomlog.frontend.assembly.lanes.formulas import Formula, Formulas, Type
from loomlog.frontend.assembly.lanes.primitives import Scope
from loomlog.frontend.assembly.lanes.sources import UNREAD, Settings, Source
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import Wave, slot_name
from loomlog.frontend.assembly.registers import Usage

_OF_SDWA = ("src0_sel", "src1_sel", "dst_sel", "dst_unused")
_UNDERSTOOD = frozenset((*_OF_SDWA, "op_sel", "op_sel_hi", "row_mask", "bank_mask", "bound_ctrl", "fi"))
_HIGH_HALF = 16 << 8 | 16  # as `sources` writes a part of a register


def compute(
    wave: Wave, formulas: Formulas, formula: Formula, operands: list[Source], settings: Settings, usage: Usage
) -> bool:
    """Changes no register, and says so, if the formula does not cover this form of the instruction."""
    if formula.is_plain and not settings and _compute_plain(wave, formula, operands):
        return True
    count = len(formula.results)
    if len(operands) != count + len(formula.sources):
        operands = _with_implied_masks(wave, formula, operands, usage)
    if not _covers(wave, formulas, formula, operands, settings):
        return False
    results, sources = operands[:count], operands[count:]
    if formula.is_packed:
        _compute_packed(wave, formula, results[0], sources, settings)
        return True
    scope = Scope(wave, formula.width, settings, {})
    names, values = scope.names, wave.values
    for index, source in enumerate(sources):
        part = _part(formula.sources[index], source, settings, index) if settings or source.half else 0
        names["abc"[index]] = _read(wave, formula, formula.sources[index], source, part)
    for name, type, result in zip("de", formula.results, results, strict=False) if "old" in formula.names else ():
        names["old" if name == "d" else "old_e"] = _read(wave, formula, type, result, _part(type, result, {}, 0))
    if "carry" in formula.names:
        names["carry"] = wave.read("scc")
    if formula.is_logic and formula.width == wave.size and _has_mask(formula, names):
        scope.width = 1
        names.update({name: values.truth(names[name]) for name in ("a", "b", "old") if name in names})
    enabled = values.true
    if settings and not formulas.controls.isdisjoint(settings):
        whole = wave.read_every_lane(sources[0].registers[0]) if settings.get("fi") else names["a"]
        names["a"], enabled = data_parallel(wave, formulas, settings, whole)
    if formula.sources[:1] == (("slot", 32),) and (slot := _slot(wave, sources[0], sources[1])) in wave.registers:
        names["d"] = wave.registers[slot]
    else:
        for target, expression in formula.statements:
            names[target] = expression(scope)
    _write_results(scope, formula, operands, usage, enabled)
    return True


def _compute_plain(wave: Wave, formula: Formula, operands: list[Source]) -> bool:
    """Most instructions need none of the rest."""
    if len(operands) != 1 + len(formula.sources) or len(operands[0].registers) != 1:
        return False
    names = {}
    for name, source in zip("abc", operands[1:], strict=False):
        if source.modifiers or source.half is not None or len(source.registers) > 1:
            return False
        names[name] = wave.read(source.registers[0]) if source.registers else wave.number(source, 32)
    scope = Scope(wave, 32, {}, names)
    for target, expression in formula.statements:
        names[target] = expression(scope)
    wave.write(operands[0].registers[0], names["d"])
    if formula.scc:
        wave.pending_scc = partial(_scc, scope, formula, wave.values.op)
    return True


def written_slot(formula: Formula, operands: Sequence[Source], size: int) -> tuple[str, int] | None:
    """The register and the lane, if the instruction writes just one that is a constant."""
    match operands:
        case [Source((register,)), _, Source(value=int(lane))] if formula.results == (("slot", 32),):
            return register, lane % size
    return None


def data_parallel(wave: Wave, formulas: Formulas, settings: Settings, source: Node) -> tuple[Node, Node]:
    """What DPP makes of the first source, and the truth that a lane is written."""
    values, scope = wave.values, Scope(wave, 32, settings, {})
    control = min(formulas.controls.intersection(settings))
    lane = formulas.helper(control, False)(scope, [scope.setting(control)])
    is_valid = values.operate("less", 32, lane, values.constant(64))
    lane = values.field(lane, 0, wave.size.bit_length() - 1)
    if not wave.is_full and not settings.get("fi"):
        is_valid = values.both(is_valid, values.of_lane(values.exec, lane))
    masks = [values.constant(settings.get(name, 15) & 15) for name in ("row_mask", "bank_mask")]
    enabled, moved = formulas.helper("dpp_enabled", False)(scope, masks), values.of_lane(source, lane)
    if "bound_ctrl" in settings or "dpp8" in settings:  # LLVM takes `bound_ctrl:0` to mean the same as 1
        return values.choice(is_valid, moved, values.false), enabled
    return moved, values.both(enabled, is_valid)


def _slot(wave: Wave, register: Source, lane: Source) -> str:
    is_constant = register.registers and isinstance(lane.value, int)
    return slot_name(register.registers[0], int(lane.value or 0) % wave.size) if is_constant else ""


def _has_mask(formula: Formula, names: dict[str, Node]) -> bool:
    return "exec" in formula.names or any(node.kind == "ballot" for node in names.values())


def _with_implied_masks(wave: Wave, formula: Formula, operands: list[Source], usage: Usage) -> list[Source]:
    types, written = formula.results + formula.sources, iter(operands)
    if len(operands) != sum(each.kind != "mask" for each in types):
        return operands
    vcc = Source(wave.vcc_registers)
    result = vcc if wave.vcc_registers[0] in usage.writes else Source((), 0)
    masks = [result] * len(formula.results) + [vcc] * len(formula.sources)
    return [mask if each.kind == "mask" else next(written) for each, mask in zip(types, masks, strict=True)]


def _covers(wave: Wave, formulas: Formulas, formula: Formula, operands: list[Source], settings: Settings) -> bool:
    types = formula.results + formula.sources
    if len(operands) != len(types) or (formula.is_logic and "exec" in formula.names and formula.width != wave.size):
        return False
    for (kind, bits), (registers, value, _, modifiers) in zip(types, operands, strict=True):
        size = wave.size if kind == "mask" else bits * 2 if formula.is_packed else bits
        if registers and len(registers) != (size + 31) // 32 and kind != "label":
            return False
        if modifiers and kind != "f" and modifiers != ("sext",):
            return False
        if isinstance(value, float) and bits == 16 and kind != "f":
            return False
    if not settings:
        return True
    if not formulas.controls.isdisjoint(settings):
        is_of_words = all(each.bits == 32 for each in types) and formula.results and formula.sources
        if not is_of_words or formula.results[0].kind == "mask" or not operands[len(formula.results)].registers:
            return False
    if formula.is_opaque:
        return UNREAD not in settings
    if settings.get("op_sel") and "op_sel" not in formula.names and all(each.bits != 16 for each in types):
        return False
    return all(key in _UNDERSTOOD or key in formula.names or key in formulas.controls for key in settings)


def _part(type: Type, source: Source, settings: Settings, index: int) -> int:
    if source.half or (type.bits == 16 and settings.get("op_sel", 0) >> index & 1):
        return _HIGH_HALF
    return settings.get(f"src{index}_sel", 0)


def _read(wave: Wave, formula: Formula, type: Type, source: Source, part: int) -> Node:
    values, (kind, bits) = wave.values, type
    if kind == "label":
        return values.false
    if kind == "mask":
        return values.among_active(values.truth(wave.number(source, wave.size)))
    if kind in ("whole", "slot") and source.registers:
        return wave.read_every_lane(source.registers[0])
    node = wave.number(source, 16 if bits == 16 and isinstance(source.value, float) else max(bits, 32))
    if bits == 64 and kind == "i" and node.value >> 31 == 1 and not source.registers:
        node = values.sign_extended(node, 32, 64)  # a literal has 32 bits
    if part:
        node = values.field(node, part & 0xFF, part >> 8)
        if "sext" in source.modifiers:
            node = values.sign_extended(node, part >> 8, 32)
    if node.bits > bits:
        node = values.field(node, 0, bits)
    if source.modifiers and not formula.is_opaque:
        if "abs" in source.modifiers:
            node = values.field(node, 0, bits - 1)
        if "neg" in source.modifiers:
            node = values.operate("toggle", formula.width, node, values.constant(1 << bits - 1))
    return values.sign_extended(node, bits, formula.width) if kind == "i" else node


def _compute_packed(wave: Wave, formula: Formula, result: Source, sources: list[Source], settings: Settings) -> None:
    bits, halves = formula.results[0].bits, []
    for selected in settings.get("op_sel", 0), settings.get("op_sel_hi", -1):
        scope = Scope(wave, 32, settings, {})
        for index, (type, source) in enumerate(zip(formula.sources, sources, strict=True)):
            half = selected >> index & 1
            if bits == 32:
                source = source._replace(registers=source.registers[half : half + 1])
            scope.names["abc"[index]] = _read(wave, formula, type, source, _HIGH_HALF if half and bits == 16 else 0)
        for target, expression in formula.statements:
            scope.names[target] = expression(scope)
        halves.append(_cut(wave, formula, scope.names["d"], bits))
    words = halves if bits == 32 else [wave.values.joined(halves[0], halves[1], 16)]
    for register, word in zip(result.registers, words, strict=False):
        wave.write(register, word)


def _cut(wave: Wave, formula: Formula, node: Node, bits: int) -> Node:
    if formula.is_opaque:
        node.bits = bits
    return node if node.bits <= bits else wave.values.field(node, 0, bits)


def _write_results(scope: Scope, formula: Formula, operands: list[Source], usage: Usage, enabled: Node) -> None:
    wave, values, names = scope.wave, scope.values, scope.names
    for name, (kind, bits), result in zip("de", formula.results, operands, strict=False):
        node, registers = names[name], result.registers
        if kind == "mask":
            truth = _cut(wave, formula, node, 1)
            wave.write_mask(registers, truth)
            if wave.exec_registers[0] in usage.writes:
                wave.write_mask(wave.exec_registers, truth)
        elif scope.width == 1:
            wave.write_number(registers, values.ballot(node))
        elif kind == "slot" and registers:
            wave.registers[registers[0]] = node
            if slot := _slot(wave, result, operands[2]):
                wave.registers[slot] = names["a"]
            else:
                wave.refresh_slots(registers[0])
        elif registers:
            node = values.halves(node)[1] if (kind, bits) == ("high", 32) else _cut(wave, formula, node, bits)
            if kind == "f":
                wave.floats.update(() if formula.is_opaque else (node,))
            if bits == 16 or scope.settings:
                node = _placed(scope, formula, result, node, usage)
            if enabled is not values.true:
                node = values.choice(enabled, node, wave.read(registers[0]))
            wave.write_number(registers, node)
    if "exec" in names:
        wave.write_number(wave.exec_registers, values.ballot(names["exec"]))
    if "taken" in names:
        wave.condition = names["taken"]
    if formula.scc:
        wave.pending_scc = partial(_scc, scope, formula, values.op)


def _scc(scope: Scope, formula: Formula, op: int) -> Node:
    assert formula.scc
    later, scope.values.op = scope.values.op, op
    truth, scope.values.op = formula.scc(scope), later
    return truth


def _placed(scope: Scope, formula: Formula, result: Source, node: Node, usage: Usage) -> Node:
    """The whole register, of which the result may be a part."""
    wave, values, settings, (kind, bits) = scope.wave, scope.values, scope.settings, formula.results[0]
    register = result.registers[0]
    if part := settings.get("dst_sel", 0):
        rest = wave.read(register) if settings.get("dst_unused", 1) else values.false
        return values.inserted(rest, part & 0xFF, part >> 8, values.field(node, 0, part >> 8))
    if bits != 16:
        return node
    if result.half or kind == "high" or settings.get("op_sel", 0) >> len(formula.sources) & 1:
        return values.inserted(wave.read(register), 16, 16, node)
    return values.inserted(wave.read(register), 0, 16, node) if register in usage.kept else node
