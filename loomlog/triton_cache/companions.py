"""What the files that lie beside one input say about it. They may be broken, or be left from another kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from loomlog.diagnostics import LoomlogError
from loomlog.files import Clash
from loomlog.triton_cache import METADATA, TTIR, metadata

if TYPE_CHECKING:
    from loomlog.frontend.assembly import Listing
    from loomlog.frontend.llvm.ir import Module
    from loomlog.triton_cache.ttir import Ttir

ArgumentNames = dict[str, dict[str, str]]


class Companions:
    """`read` takes a suffix. `is_of_input` says whether the input defines a kernel, for a processor if one is given.

    A `launch` is taken to be the input's. Nothing is looked for unless the input `may_have_any`.
    """

    def __init__(
        self,
        read: Callable[[str], bytes],
        is_of_input: Callable[[str | None, str | None], bool],
        launch: metadata.Launch | None,
        may_have_any: Callable[[], bool],
    ) -> None:
        self._read, self._is_of_input, self._given, self._may_have_any = read, is_of_input, launch, may_have_any

    def stated(self) -> bytes:
        return self._read(METADATA)

    @cached_property
    def launch(self) -> metadata.Launch | None:
        if self._given or not self._may_have_any():
            return self._given
        try:
            launch = metadata.launch_in(self.stated())
        except ValueError:
            return None
        return launch if launch and self._is_of_input(launch.name, launch.target) else None

    @cached_property
    def ttir(self) -> "Ttir | None":
        return ttir if (ttir := self._any_ttir) and self._is_of_input(ttir.kernel, None) else None

    @cached_property
    def _any_ttir(self) -> "Ttir | None":
        """One that is broken costs only what it would have told."""
        if not self._may_have_any():
            return None
        from loomlog.triton_cache.ttir import parse

        try:
            return parse(self._read(TTIR))
        except Clash:
            raise
        except LoomlogError:
            return None

    def config(self) -> dict[str, str]:
        """What tells the variants of a Triton kernel apart. Empty for any other input."""
        if not (self.launch or self.ttir):
            return {}
        from loomlog.triton_cache.config import config_of

        return config_of(self.stated() if self.launch else b"", self.ttir)

    def names_in_ir(self, module: "Module") -> ArgumentNames:
        from loomlog.frontend.llvm.argument_names import stated_names

        found: ArgumentNames = {}
        for kernel, names in stated_names(module).items():
            if (ttir := self._any_ttir) and ttir.kernel == kernel.name:
                names = ttir.argument_names([argument.type for argument in kernel.arguments]) or names
            if named := {argument.name: name for argument, name in zip(kernel.arguments, names, strict=False) if name}:
                found[kernel.name] = named
        return found

    def names_in_code(self, listing: "Listing") -> ArgumentNames:
        """Under the numbers that Triton's IR has for them."""
        if not (ttir := self.ttir):
            return {}
        kernel = next(each for each in listing.functions if each.name == ttir.kernel)
        kinds = [each.kind for each in kernel.arguments if not each.kind.startswith("hidden_")]
        names = enumerate(ttir.names_in_code([kind == "global_buffer" for kind in kinds]))
        return {kernel.name: named} if (named := {f"%{position}": name for position, name in names if name}) else {}
