"""Random graphs with no loop or branch, whose events order just the accesses that conflict."""

import random

from support.driver import graph

SIZE = 4
_TYPE = f"memref<{SIZE}xi32>"


class FlatGraph:
    """Each op is also carried out as it is written, which gives `expected`."""

    def __init__(self, seed, structured=False):
        self._random = random.Random(seed)
        self.arguments = [7, *([self._random.randrange(100) for _ in range(SIZE)] for _ in "ab")]
        self._memory = {"%a": [*self.arguments[1]], "%b": [*self.arguments[2]], "%new": [0] * SIZE}
        self._values, self._events = {"%x": 7}, []
        self._writes, self._reads = ({name: [] for name in self._memory} for _ in range(2))
        self.lines = [f"%new = memref.alloc() : {_TYPE}", "%last = arith.constant 3 : i32"]
        for cell in range(SIZE):
            self._store("%new", self._add("arith.constant {} : index", cell, cell), "%x")
        steps = [self._compute, self._constant, self._load, self._load, self._some_store, self._some_store]
        for _ in range(self._random.randrange(4, 12)):
            self._random.choice([*steps, self._update, *[self._branch, self._loop] * structured])()
        if structured:
            self._branch()
        result = self._value()
        types = ", ".join(["none"] * len(self._events))
        self._end = [
            f"%end:{len(self._events) + 1} = dataflow.sync {result}, {', '.join(self._events)} "
            f": (i32, {types}) -> (i32, {types})",
            "dataflow.graph.return %end#1, %end#0 : none, i32",
        ]
        self.expected = {"arg1": self._memory["%a"], "arg2": self._memory["%b"], "result0": self._values[result]}

    def text(self, moves):
        """With that many ops moved to anywhere."""
        lines = [*self.lines, self._end[0]]
        for _ in range(moves):
            lines.insert(self._random.randrange(len(lines)), lines.pop(self._random.randrange(len(lines))))
        ports = f"%x: i32, %a: {_TYPE} {{llvm.noalias}}, %b: {_TYPE}"
        return graph(ports, "\n".join([*lines, self._end[1]]), "i32")

    def _add(self, form, value, *parts):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {form.format(*parts)}")
        self._values[name] = value
        return name

    def _value(self):
        return self._random.choice([name for name in self._values if not self._is_index(name)])

    def _is_index(self, name):
        return any(line.startswith(f"{name} =") and line.endswith("index") for line in self.lines)

    def _index(self):
        value = self._value()
        masked = self._add("arith.andi {}, %last : i32", self._values[value] & 3, value)
        return self._add("arith.index_cast {} : i32 to index", self._values[masked], masked)

    def _after(self, events):
        events = [*dict.fromkeys(events)] or ["%start"]
        name, types = f"%go{len(self.lines)}", ", ".join(["none"] * len(events))
        self.lines.append(f"{name}:{len(events)} = dataflow.sync {', '.join(events)} : ({types}) -> ({types})")
        return f"{name}#0"

    def _access(self, memory, writes, form):
        ctrl = self._after(self._writes[memory] + self._reads[memory] * writes)
        done = f"%done{len(self.lines)}"
        self.lines.append(form.replace("DONE", done).replace("CTRL", ctrl))
        self._events.append(done)
        if writes:
            self._writes[memory], self._reads[memory] = [done], []
        else:
            self._reads[memory].append(done)

    def _compute(self):
        left, right = self._value(), self._value()
        self._add("arith.addi {}, {} : i32", self._values[left] + self._values[right], left, right)

    def _constant(self):
        number, ctrl = self._random.randrange(100), self._random.choice(["%start", *self._events])
        self._add("dataflow.constant {} {{const_value = {} : i32}} : i32", number, ctrl, number)

    def _branch(self):
        left, right = self._value(), self._value()
        test = f"%test{len(self.lines)}"
        self.lines.append(f"{test} = arith.cmpi slt, {left}, {right} : i32")
        form = "scf.if {} -> i32 {{ scf.yield %x : i32 }} else {{ %c = arith.constant 3 : i32 scf.yield %c : i32 }}"
        self._add(form, 7 if self._values[left] < self._values[right] else 3, test)

    def _loop(self):
        one = self._add("dataflow.constant %start {{const_value = 1 : i32}} : i32", 1)
        first = self._value()
        form = (
            "scf.for %i = {0} to %last step {0} iter_args(%sum = {1}) -> i32 : i32 "
            "{{ %next = arith.addi %sum, %i : i32 scf.yield %next : i32 }}"
        )
        self._add(form, self._values[first] + 3, one, first)

    def _load(self):
        memory, index = self._random.choice([*self._memory]), self._index()
        name = f"%read{len(self.lines)}"
        self._access(memory, False, f"{name}, DONE = dataflow.load {memory}[{index}] CTRL : {_TYPE}")
        self._values[name] = self._memory[memory][self._values[index]]

    def _some_store(self):
        self._store(self._random.choice([*self._memory]), self._index(), self._value())

    def _store(self, memory, index, value):
        self._access(memory, True, f"DONE = dataflow.store {memory}[{index}] {value} CTRL : {_TYPE}")
        self._memory[memory][self._values[index]] = self._values[value]

    def _update(self):
        memory, index, value = self._random.choice([*self._memory]), self._index(), self._value()
        name = f"%old{len(self.lines)}"
        access = "access = <ordering = monotonic, sync_scope = <system>, source_alignment_bytes = 4>"
        contract = f"{{contract = #dataflow.rmw_contract<kind = add, {access}>}}"
        form = f"{name}, DONE = dataflow.atomic_rmw {memory}[{index}] {value} CTRL {contract} : {_TYPE}"
        self._access(memory, True, form)
        self._values[name] = self._memory[memory][self._values[index]]
        self._memory[memory][self._values[index]] += self._values[value]
