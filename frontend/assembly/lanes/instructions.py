"""Carries out one instruction on the values of a wave's registers."""

from loomlog.frontend.assembly.lanes.accesses import Memory
from loomlog.frontend.assembly.lanes.arithmetic import compute, data_parallel
from loomlog.frontend.assembly.lanes.primitives import UNMODELLED
from loomlog.frontend.assembly.lanes.sources import UNREAD, read_sources
from loomlog.frontend.assembly.lanes.tables import Effect, Tables
from loomlog.frontend.assembly.lanes.values import Node
from loomlog.frontend.assembly.lanes.wave import VECTOR_REGISTERS, Wave
from loomlog.frontend.assembly.registers import Decoder, Usage

_OF_MEMORY = frozenset(("load", "store", "atomic", "copy"))
_PURE = frozenset(("vector_alu", "scalar_alu", "move", "conversion", "dot"))
_ACROSS_LANES = {"matrix": "the result of a matrix instruction", "exchange": "taken from another lane"}


class Instructions:
    def __init__(self, wave: Wave, memory: Memory, tables: Tables, decoder: Decoder) -> None:
        self._wave, self._values, self._memory = wave, wave.values, memory
        self._tables, self._decoder = tables, decoder
        self._bundles: set[Node] = set()

    def run(self, opcode: str, text: str, usage: Usage) -> None:
        wave = self._wave
        if "::" in text and not usage.unknown:
            self._run_pair(opcode, text)
        else:
            self._run(opcode, text, usage)
        if "exec_lo" in usage.writes or "exec_hi" in usage.writes or usage.writes_any:
            wave.activate(self._values.truth(wave.read_number(wave.exec_registers)))

    def _run_pair(self, opcode: str, text: str) -> None:
        """Both read the old values."""
        text, _, rest = text.partition("::")
        other, other_text, *_ = *rest.split(maxsplit=1), "", ""
        registers, usage = self._wave.registers, self._decoder.usage(opcode, text)
        old = {register: registers[register] for register in usage.writes}
        self._run(opcode, text, usage)
        new = {register: registers[register] for register in usage.writes}
        registers.update(old)
        self._run(other.lower(), other_text, self._decoder.usage(other.lower(), other_text))
        registers.update(new)

    def _run(self, opcode: str, text: str, usage: Usage) -> None:
        wave, tables = self._wave, self._tables
        effect = tables.effect(opcode)
        if effect.kind in _OF_MEMORY:
            operands, settings = read_sources(text)
            for word in tables.variant_words.intersection(settings):
                effect = tables.effect(opcode, word)
            self._memory.access(effect, operands, settings, usage)
        elif (formula := tables.formula(opcode)) and not usage.unknown:
            is_followed = not formula.needs_float or wave.holds_float(usage.reads)
            if not (is_followed and compute(wave, tables.formulas, formula, *read_sources(text), usage)):
                self._leave_opaque(effect, text, usage)
        elif usage.writes:
            self._leave_opaque(effect, text, usage)
        if usage.writes_any:
            self._clobber(effect, usage)

    def _clobber(self, effect: Effect, usage: Usage) -> None:
        """A call brings exec back, and an index picks only among the registers of its own kind."""
        wave, names = self._wave, list(self._wave.registers)
        if effect.kind == "call":
            wave.forget([name for name in names if name not in wave.exec_registers], "left by a call")
        elif "gpr" in effect.words or (usage.unknown == ("indexed",) and "v" in effect.words):
            wave.settle_scc()
            vectors = [name for name in names if name.partition("#")[0] in VECTOR_REGISTERS]
            wave.forget(vectors, "in a register that may be picked at run time")
        else:
            wave.forget(names, "in a register that an unknown instruction may write")

    def _leave_opaque(self, effect: Effect, text: str, usage: Usage) -> None:
        wave, values = self._wave, self._values
        is_vector = "s" not in effect.words and "exec_lo" in usage.reads
        scope, reason = "work-item" if effect.kind in _PURE else "none", UNMODELLED
        if effect.kind in _ACROSS_LANES:
            scope, reason = "wave", _ACROSS_LANES[effect.kind]
        if usage.unknown or "cz" in text or (effect.kind == "vector_alu" and effect.family != "vector arithmetic"):
            scope = "none"
        read = wave.read_every_lane if effect.kind == "exchange" else wave.read
        names, kept = usage.reads, usage.kept
        inputs: list[Node] = []
        if is_vector and "exec" not in text:
            names = tuple([name for name in names if name not in wave.exec_registers])
        if is_vector and "vcc_lo" in names and "vcc" not in text:
            names = tuple([name for name in names if name not in wave.vcc_registers])
            inputs.append(wave.read_mask(wave.vcc_registers))
        if ":" in text or "mirror" in text:
            settings = read_sources(text)[1]
            if UNREAD in settings and scope == "work-item":
                scope = "wave"
            elif not self._tables.formulas.controls.isdisjoint(settings) and scope != "none":
                scope, read = "wave", wave.read_every_lane if settings.get("fi") else read
                is_whole = data_parallel(wave, self._tables.formulas, settings, values.false)[1] is values.true
                kept = () if is_whole and not any(word.endswith("16") for word in effect.words) else kept
        if scope == "wave" and effect.kind != "matrix" and not wave.is_full:
            inputs.append(values.exec)
        inputs = [] if scope == "none" else [*inputs, *map(read, names), *map(wave.read, kept)]
        if len(usage.writes) > 2 and len(inputs) > 2:
            inputs = [self._bundle(scope, reason, inputs)]
        self._write_opaque(usage, is_vector and effect.kind in _PURE, scope, reason, inputs)

    def _bundle(self, scope: str, reason: str, inputs: list[Node]) -> Node:
        """One input for many results. It stands for them in turn, so a chain of matrix products states only its end."""
        parts = [each.parts[0] if len(each.parts) == 1 and each.parts[0] in self._bundles else each for each in inputs]
        bundle = self._values.opaque(32, scope, reason, [*dict.fromkeys(parts)])
        self._bundles.add(bundle)
        return bundle

    def _write_opaque(self, usage: Usage, gives_masks: bool, scope: str, reason: str, inputs: list[Node]) -> None:
        wave, values = self._wave, self._values
        scalars = []
        for register in usage.writes:
            if gives_masks and register not in VECTOR_REGISTERS:
                scalars.append(register)
            else:
                wave.write(register, values.opaque(1 if register == "scc" else 32, scope, reason, inputs))
        if scalars:
            truth, count = values.opaque(1, scope, reason, inputs), len(wave.exec_registers)
            for start in range(0, len(scalars), count):
                group = scalars[start : start + count]
                if len(group) == count:
                    wave.write_mask(group, truth)
                else:
                    wave.write(group[0], values.opaque(32, "none", reason))
