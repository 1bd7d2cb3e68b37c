"""Random programs with code that is sound only where it stands: poison flags, divisions, and wide constants."""

from contextlib import contextmanager
from random import Random
from unittest.mock import patch

from loomlog.backend.simulator import machine, work_item
from support.nests import SIZE, WHOLE
from support.sweeps import Sweep

WIDE = 2**64 + 3  # its low bits are those of 3


def _shifted(number, count):
    return number << min(abs(count), 256)


_EXACTLY = {"addi": int.__add__, "subi": int.__sub__, "muli": int.__mul__, "shli": _shifted}


@contextmanager
def harmful_poison():
    """The simulator ignores flags. Within this, an op that breaks its flag gives a number that is no subscript."""
    original = work_item.function_of

    def function_of(op, operands, result):
        function, flags = original(op, operands, result), op.flag_names("overflowFlags")
        if "isExact" in op.properties:
            undone = _shifted if op.meaning.startswith("shr") else int.__mul__
            return lambda a, b: function(a, b) if undone(function(a, b), b) & result.mask == a else result.mask // 3
        if not flags or not (exactly := _EXACTLY.get(op.meaning)):
            return function
        views = [int if flag == "nuw" else result.signed for flag in flags]

        def checked(a, b):
            holds = all(exactly(view(a), view(b)) == view(function(a, b)) for view in views)
            return function(a, b) if holds else result.mask // 3

        return checked

    # Native code has its own arithmetic, so every run stays on the plain simulator.
    with patch.object(work_item, "function_of", function_of), patch.object(machine._Attempts, "native", lambda _: None):
        yield


class Hazards(Sweep):
    """Comes back to one element again and again, with subscripts that hold only under the test that guards them."""

    def _block(self, scope, most):
        super()._block(scope, most // 2)
        if self._depth == 0 or self._random.random() < 0.15:
            self._revisit(scope)

    def _index(self, number):
        return self._constant(number, "index")

    def _revisit(self, scope):
        random, root = self._random, self._root()
        number, other = (self._as_index(self._below(scope, limit)) for limit in (SIZE // 2, 2))
        spellings = random.choice([(self._no_wrap, self._cancelled), (self._halved,), (self._wide,)])
        for _ in range(random.randint(2, 4)):
            self.forms.add((spelling := random.choice(spellings)).__name__.strip("_"))
            low, high, subscript = spelling(number, other, random.random() < 0.6)
            if low is None:
                self._touch(scope, root, subscript())
            else:
                self._under(scope, low, high, root, subscript)

    def _under(self, scope, low, high, root, subscript):
        """In a loop from `low` to `high`, or in a branch on whether that would run."""
        if self._random.random() < 0.6:
            counter, one = self._name(), self._index(1)
            self._write(f"scf.for %{counter} = %{low} to %{high} step %{one} {{", f"for _ in range({low}, {high}):")
        else:
            self.forms.add("branch")
            runs = self._define(f"arith.cmpi slt, %{low}, %{high} : index", f"{low} < {high}")
            self._write(f"scf.if %{runs} {{", f"if {runs}:")
        self._depth += 1
        self._touch(scope.inner(), root, subscript(), must_store=True)
        self._depth -= 1
        self._write("}")

    def _touch(self, scope, root, at, must_store=False):
        scope.values.append(self._define(f"memref.load %{root}[%{at}] : {WHOLE}", f"{root}[{at}]"))
        if must_store or self._random.random() < 0.3:
            new = self._binary(scope, scope.values[-1])
            self._write(f"memref.store %{new}, %{root}[%{at}] : {WHOLE}", f"{root}[{at}] = {new}")

    # Each spelling gives the bounds that guard it, if it needs any, and a function that writes the subscript.

    def _no_wrap(self, number, other, is_hazard):
        if not is_hazard:
            return None, None, lambda: number
        amount = self._index(self._random.randint(2, 7))

        def subscript():
            less = self._define(f"arith.subi %{number}, %{amount} overflow<nuw> : index", f"{number} - {amount}")
            return self._apply("addi", less, amount, "index")

        early = subscript() if self._random.random() < 0.3 else None  # poison does no harm until it is used
        return amount, number, lambda: early or subscript()

    def _cancelled(self, number, other, is_hazard):
        def subscript():
            quotient = self._define(f"arith.divui %{number}, %{other} : index", f"{number} // {other}")
            return self._apply("subi", self._apply("addi", number, quotient, "index"), quotient, "index")

        return (self._index(0), other, subscript) if is_hazard else (self._index(0), number, lambda: number)

    def _halved(self, number, other, is_hazard):
        two, flag = self._index(2), "exact" * is_hazard
        parity = self._define(f"arith.remui %{number}, %{two} : index", f"{number} % 2")
        bounds = (parity, self._index(1)) if is_hazard else self._random.choice([(None, None), (other, self._index(1))])
        return *bounds, lambda: self._define(f"arith.divui %{number}, %{two} {flag} : index", f"{number} // 2")

    def _wide(self, number, other, is_hazard):
        wide = self._define(f"arith.index_cast %{number} : index to i128", f"int({number})")
        modulus = WIDE if is_hazard else 3
        name = self._define(f"arith.constant {modulus} : i128", modulus)
        rest = self._define(f"arith.remui %{wide}, %{name} : i128", f"{wide} % {name}")
        return None, None, lambda: self._define(f"arith.index_cast %{rest} : i128 to index", rest)


ROW = "memref<16xindex>"
_PIECES = {
    "each element": """scf.for %i = %c0 to %n step %c1 {
        %x = memref.load %m#[%i] : ROW
        %y = arith.addi %x, %i overflow<nuw> : index
        memref.store %y, %m#[%i] : ROW
      }""",
    "a step that may be zero": """scf.for %i = %c0 to %d step %d {
        memref.store %n, %m#[%i] : ROW
      }""",
    "an unused quotient of a sum": """%sum# = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %c0) -> index {
        memref.store %i, %m#[%c0] : ROW
        %next = arith.addi %s, %c1 : index
        scf.yield %next : index
      }
      %unused# = arith.DIVIDE %n, %sum# : index""",
    "a branch that never runs": """%left# = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %c3) -> index {
        memref.store %i, %m#[%i] : ROW
        %next = arith.subi %s, %c1 overflow<nuw> : index
        scf.yield %next : index
      }
      %never# = arith.cmpi ne, %left#, %c0 : index
      scf.if %never# {
        %unused = arith.DIVIDE %n, %c0 : index
      }""",
    "a guarded division": """%divides# = arith.cmpi ne, %d, %c0 : index
      scf.if %divides# {
        scf.for %i = %c0 to %n step %c1 {
          %q = arith.DIVIDE %i, %d : index
          memref.store %q, %m#[%i] : ROW
        }
      }""",
    "wide constants": """%w# = arith.index_cast %n : index to i128
      %narrow# = arith.constant 3 : i128
      %wide# = arith.constant WIDE : i128
      %p# = arith.remui %w#, %narrow# : i128
      %q# = arith.remui %w#, %wide# : i128
      %from# = arith.index_cast %p# : i128 to index
      %to# = arith.index_cast %q# : i128 to index
      scf.for %i = %c0 to %n step %c1 {
        %j = arith.addi %i, %from# : index
        %k = arith.addi %i, %to# : index
        %x = memref.load %m#[%j] : ROW
        %y = arith.addi %x, %c1 : index
        memref.store %y, %m#[%k] : ROW
      }""",
}


def pieces(seed):
    """A function for `--parallel`, with three pieces that each write an argument of their own; and their names."""
    random = Random(seed)
    names = ["each element", *random.choices([*_PIECES], k=2)]
    random.shuffle(names)
    lines = [f"%c{number} = arith.constant {number} : index" for number in (0, 1, 3)]
    for number, name in enumerate(names):
        divide = random.choice(["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi"])
        wide = random.choice([3, WIDE])
        lines.append(_PIECES[name].replace("#", str(number)).replace("DIVIDE", divide).replace("WIDE", str(wide)))
    ports = ", ".join(f"%m{number}: ROW {{llvm.noalias}}" for number in range(3))
    return "\n".join([f"func.func @f(%n: index, %d: index, {ports}) {{", *lines, "return }"]).replace("ROW", ROW), names
