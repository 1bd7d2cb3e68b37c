"""Interprets LLVM functions over the model's buffers, with poison and undefined behaviour as LLVM's reference has them.

A value is a tuple of lanes, each of which is an unsigned number, or None for poison. Memory has poison by the byte.
"""

import operator
import re
from functools import cache

_TYPE = r"(?:<\d+ x \w+>|ptr(?: addrspace\(\d\))?|i\d+|float)"
_VALUE = r"(?:%[-\w.]+|-?\d[-+.\w]*|true|false|poison|undef|zeroinitializer|splat \([^)]*\)|<[^>]*>)"
_ATTRIBUTES = r"(?:(?:noundef|nnan|ninf|nsz|fast|range\([^)]*\)|nofpclass\([^)]*\)) )*"
_FLAGS = r"(?:(?:nuw|nsw|exact|disjoint|nneg|samesign|inbounds) )*"
_OPERAND = re.compile(rf"({_TYPE}) ({_ATTRIBUTES})({_VALUE})")
_ARITHMETIC = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift, "lshr": operator.rshift},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor, "udiv": operator.floordiv, "urem": operator.mod},
}
_INTRINSICS = {"umax": max, "ctpop": int.bit_count}


class Undefined(Exception):
    pass


def refines(after, before):
    """Poison may become anything."""
    if isinstance(before, tuple | list):
        return after == before or (len(after) == len(before) and all(map(refines, after, before)))
    return before is None or after == before


class Interpreted:
    def __init__(self, text):
        ranges = dict(re.findall(r"^(!\d+) = !\{(i32 \d+, i32 \d+)\}", text, re.MULTILINE))
        text = re.sub(r"!range (!\d+)", lambda node: f"range({ranges[node[1]].replace(', i32', ',')})", text)
        self._functions = {
            name: (re.findall(r"%\w+", parameters), _blocks(body))
            for name, parameters, body in re.findall(r"^define .*@(\w+)(\(.*)\n((?s:.*?))^\}", text, re.MULTILINE)
        }

    def run(self, name, machine):
        """The result, what other lanes saw, and the memory at the end. None if the behaviour is undefined."""
        parameters, blocks = self._functions[name]
        widths = [64] * 4 + [32] * 4
        values = {
            each: (number % 2**bits,) for each, number, bits in zip(parameters, machine.arguments, widths, strict=True)
        }
        state, label, previous = _State(machine, values), next(iter(blocks)), None
        try:
            while isinstance(label, str):
                phis, steps = blocks[label]
                values.update([(result, sources[previous](values)) for result, sources in phis])
                for result, step in steps:
                    values[result] = step(state)
                previous, label = label, values[None]
        except Undefined:
            return None
        return label[0], state.seen, state.memory


class _State:
    def __init__(self, machine, values):
        self.machine, self.values, self.memory, self.seen = machine, values, list(machine.memory), []

    def move(self, places, data):
        """Gives what was there. A place of None is out of range."""
        if self.machine.faults:
            raise Undefined
        old = [0 if place is None else self.memory[place] for place in places]
        for place, byte in zip(places, data or (), strict=False):
            if place is not None:
                self.memory[place] = byte
        return old

    def barrier(self):
        self.seen.append(self.memory)
        self.memory = [None if byte is None else byte + 1 & 255 for byte in self.memory]


def _blocks(body):
    body = re.sub(r"\n(?=    |  \])", " ", re.sub(r" *;.*", "", body))  # a switch has several lines
    blocks, label = {}, "%0"
    for line in filter(None, body.splitlines()):
        if line.endswith(":"):
            label = f"%{line[:-1]}"
            continue
        phis, steps = blocks.setdefault(label, ([], []))
        result, text = re.fullmatch(r"  (?:(%\S+) = )?(.*)", line).groups()
        if phi := re.match(rf"phi ({_TYPE})", text):
            edges = re.findall(rf"\[ ({_VALUE}), (%\S+) \]", text)
            phis.append((result, {block: _reader(phi[1], value) for value, block in edges}))
        else:
            steps.append((result, _step(text)))
    return blocks


@cache
def _shape(type):
    """The lanes, and the bits in each."""
    if vector := re.fullmatch(r"<(\d+) x (\w+)>", type):
        return int(vector[1]), _shape(vector[2])[1]
    return 1, 64 if type.startswith("ptr") else 32 if type == "float" else int(type[1:])


def _reader(type, text):
    if text.startswith("%"):
        return operator.itemgetter(text)
    lanes, bits = _shape(type)
    words = re.findall(r"\w+ ([-+.\w]+)", text) or [text]
    named = {"poison": None, "undef": None, "true": 1, "false": 0, "zeroinitializer": 0, "0.000000e+00": 0}
    constant = tuple(named[word] if word in named else int(word) % 2**bits for word in words) * (lanes // len(words))
    return lambda _: constant


def _signed(number, bits):
    return number - (number >> bits - 1 << bits)


def _defined(value):
    if None in value:
        raise Undefined
    return value[0]


def _recast(lanes, bits, width):
    """A lane is poison if any of its bits is."""
    if width >= bits:
        parts = [lanes[start : start + width // bits] for start in range(0, len(lanes), width // bits)]
        return tuple(None if None in each else sum(part << k * bits for k, part in enumerate(each)) for each in parts)
    return tuple(
        None if lane is None else lane >> shift & 2**width - 1 for lane in lanes for shift in range(0, bits, width)
    )


def _is_nan(lane):
    return lane & 0x7FFFFFFF > 0x7F800000


def _promised(attributes):
    """What the attributes make of a value."""
    bounds = [range(*map(int, each)) for each in re.findall(r"range\(i32 (\d+), (\d+)\)", attributes)]
    no_nan = re.search(r"\b(nnan|fast|nofpclass)\b", attributes)

    def checked(value):
        value = tuple(
            None if lane is None or (no_nan and _is_nan(lane)) or any(lane not in each for each in bounds) else lane
            for lane in value
        )
        if "noundef" in attributes:
            _defined(value)
        return value

    return checked if bounds or no_nan or "noundef" in attributes else lambda value: value


def _operands(text):
    def reader(type, attributes, value):
        read, promised = _reader(type, value), _promised(attributes)
        return (lambda values: promised(read(values))) if attributes else read

    found = _OPERAND.findall(text)
    return [type for type, _, _ in found], [reader(*each) for each in found]


def _lanewise(function, readers):
    def step(state):
        lanes = zip(*(read(state.values) for read in readers), strict=True)
        return tuple(None if None in each else function(*each) for each in lanes)

    return step


@cache
def _step(text):
    opcode, flags, rest = re.fullmatch(rf"(\w+) ?({_FLAGS})(.*)", text).groups()
    if opcode in (*_ARITHMETIC, "sdiv", "icmp"):
        predicate, type, *both = re.match(rf"(\w+ )??({_TYPE}) ({_VALUE}), ({_VALUE})", rest).groups()
        readers, bits = [_reader(type, each) for each in both], _shape(type)[1]
        if opcode == "icmp":
            return _lanewise(_comparison(predicate.strip(), flags, bits), readers)
        if opcode[1:] in ("div", "rem"):
            return _division(opcode, flags, bits, readers)
        return _lanewise(_binary(opcode, flags, bits), readers)
    if opcode in ("call", "load", "store"):
        return _call(rest) if opcode == "call" else _pointer_access(opcode, rest)
    types, readers = _operands(rest)
    if opcode in ("br", "switch", "ret"):
        return _terminator(opcode, readers, re.findall(r"label (%[-\w.]+)", rest))
    if " to " in rest:
        return _cast(opcode, flags, _shape(types[0])[1], _shape(rest.rpartition(" to ")[2])[1], readers)
    if opcode == "getelementptr":
        return _displacement(flags, _shape(types[1])[1], *readers)
    function = {"select": _select, "insertelement": _insert, "shufflevector": _shuffle}[opcode]
    return lambda state: function(*(read(state.values) for read in readers))


def _binary(opcode, flags, bits):
    exact = _ARITHMETIC[opcode]

    def function(left, right):
        if opcode in ("shl", "lshr") and right >= bits:
            return None
        result = exact(left, right) % 2**bits
        is_broken = flags and (
            ("nuw" in flags and result != exact(left, right))
            or ("nsw" in flags and _signed(result, bits) != exact(_signed(left, bits), _signed(right, bits)))
            or ("exact" in flags and result << right != left)
            or ("disjoint" in flags and left & right)
        )
        return None if is_broken else result

    return function


def _division(opcode, flags, bits, readers):
    def step(state):
        (left,), right = readers[0](state.values), _defined(readers[1](state.values))
        is_overflow = opcode == "sdiv" and left in (None, 2 ** (bits - 1)) and right == 2**bits - 1
        if right == 0 or is_overflow:
            raise Undefined
        if left is None:
            return (None,)
        if opcode == "sdiv":
            left, right = _signed(left, bits), _signed(right, bits)
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
        remainder = left - quotient * right
        return (None if flags and remainder else (remainder if opcode == "urem" else quotient) % 2**bits,)

    return step


def _comparison(predicate, flags, bits):
    holds = getattr(operator, predicate[-2:])

    def function(left, right):
        if flags and (left ^ right) >> bits - 1:
            return None
        return int(holds(_signed(left, bits), _signed(right, bits)) if predicate[0] == "s" else holds(left, right))

    return function


def _cast(opcode, flags, bits, width, readers):
    if opcode == "bitcast":
        return lambda state: _recast(readers[0](state.values), bits, width)

    def function(number):
        result = number % 2**width
        is_broken = ("nneg" in flags and number >> bits - 1) or ("nuw" in flags and result != number)
        return None if is_broken else result

    assert opcode in ("zext", "trunc", "ptrtoint", "addrspacecast")
    return _lanewise(function, readers)


def _displacement(flags, bits, pointer, index):
    def step(state):
        (base,), (number,) = pointer(state.values), index(state.values)
        if None in (base, number):
            return (None,)
        result = base + _signed(number, bits)
        is_outside = not all(0 <= each - state.machine.start <= len(state.memory) for each in (base, result))
        return (None if ("nuw" in flags and result < base) or ("inbounds" in flags and is_outside) else result,)

    return step


def _select(condition, if_true, if_false):
    lanes = zip(condition * (len(if_true) // len(condition)), if_true, if_false, strict=True)
    return tuple(None if chosen is None else first if chosen else second for chosen, first, second in lanes)


def _insert(vector, element, index):
    return vector[: index[0]] + element + vector[index[0] + 1 :]


def _shuffle(first, second, mask):
    return tuple(None if lane is None else (first + second)[lane] for lane in mask)


def _terminator(opcode, readers, labels):
    """Its value is the next block, or else the result."""
    if opcode == "ret":
        return lambda state: readers[0](state.values)
    if opcode == "br":
        return lambda state: labels[1 - _defined(readers[0](state.values)) if readers else 0]
    cases = {read({})[0]: label for read, label in zip(readers[1:], labels[1:], strict=True)}
    return lambda state: cases.get(_defined(readers[0](state.values)), labels[0])


def _access(type, stored, places, promised):
    lanes, bits = _shape(type)

    def step(state):
        data = stored and _recast(stored(state.values), bits, 8)
        old = state.move(places(state, lanes * bits // 8), data)
        return None if stored else promised(_recast(old, 8, bits))

    return step


def _pointer_access(opcode, text):
    operands, alignment, metadata = re.fullmatch(r"(.*), align (\d+)(.*)", text).groups()
    types, readers = _operands(operands)

    def places(state, size):
        pointer = _defined(readers[-1](state.values))
        if pointer % int(alignment):
            raise Undefined
        if "(7)" in types[-1]:
            return state.machine.places(pointer, 0, pointer % 2**32, 0, 0, size)
        first = pointer - state.machine.start
        state.machine.faults |= not 0 <= first <= len(state.memory) - size
        return range(first, first + size)

    return _access(re.match(_TYPE, text)[0], readers[0] if opcode == "store" else None, places, _promised(metadata))


def _call(text):
    attributes, type, name, arguments = re.fullmatch(
        rf"({_ATTRIBUTES})({_TYPE}|void) @llvm\.([\w.]+)(.*)", text
    ).groups()
    (types, readers), promised = _operands(arguments), _promised(attributes)
    if "barrier" in name:
        return _State.barrier
    if "make.buffer" in name:

        def describe(state):
            (base,), _, (extent,), _ = (read(state.values) for read in readers)
            return (None if None in (base, extent) else state.machine.describe(base, extent),)

        return describe
    if "buffer" not in name:
        step = _lanewise(_INTRINSICS[name.partition(".")[0]], readers)
        return lambda state: promised(step(state))
    is_store = type == "void"

    def places(state, size):
        descriptor, *numbers = (read(state.values) for read in readers[is_store:])
        handle = _defined(_recast(descriptor[:2], 32, 64) if len(descriptor) > 1 else descriptor)
        return state.machine.places(handle, *[0] * (4 - len(numbers)), *map(_defined, numbers), size)

    return _access(types[0] if is_store else type, readers[0] if is_store else None, places, promised)
