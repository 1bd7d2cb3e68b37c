"""Keeps accesses on their side of each barrier, by the means that `rules/llvm/barriers.dl` calls for."""

from loomlog.backend.analysis import Rules
from loomlog.frontend.llvm.facts import Functions
from loomlog.frontend.llvm.ir import Instruction
from loomlog.frontend.llvm.targets import drop_noalias

# It gives no instruction. The machine passes take it for a store, and alias analysis does not.
_CLOBBER = 'call void asm sideeffect "", "~{memory}"() nounwind willreturn memory(inaccessiblemem: readwrite)'
_SCALAR_WAIT = "call void @llvm.amdgcn.s.wait.kmcnt(i16 0)"


class Barriers:
    """The changes that one module needs."""

    def __init__(self, subject: Functions, rules: Rules) -> None:
        self._subject, self._found = subject, rules.entry("llvm/barriers").conclude(subject)

    def weaken_aliasing(self) -> None:
        """This is enough for LLVM's passes over IR."""
        for argument, function in self._found["loses_noalias"]:
            drop_noalias(function, argument)
        for (op,) in self._found["loses_scopes"]:
            op.metadata = {kind: node for kind, node in op.metadata.items() if kind not in ("!alias.scope", "!noalias")}

    def protect(self) -> None:
        """Against code generation too."""
        self.weaken_aliasing()
        before = {op: [_CLOBBER] for (op,) in self._found["completes"]}
        for (op,) in self._found["awaits_scalar_loads"]:
            before[op].append(_SCALAR_WAIT)
        for block in (block for function in self._subject.functions for block in function.blocks):
            block.instructions = [
                each
                for op in block.instructions
                for each in (*(Instruction("call", [text], []) for text in before.get(op, ())), op)
            ]
