"""What the functions and globals of a module are called, and which of them name which."""

import re
from collections.abc import Iterable
from functools import cache

from loomlog.diagnostics import Label, LoomlogError, did_you_mean
from loomlog.frontend.llvm.ir import Function, Module
from loomlog.frontend.llvm.words import NAME, SIGNATURE, plain_name

_SYMBOL = re.compile(rf'(@{NAME})|"[^"]*"')
_DISCARDABLE = re.compile(r"define (?:private|internal|linkonce|linkonce_odr|available_externally) ")
_VARIABLE, _ALIAS = (re.compile(rf"(?:[\w()]+ )*?{word} ") for word in ("global", "alias"))
_MANGLED = re.compile(rb"_Z(N[rVKRO]*)?(St)?")
_PART = re.compile(rb"L?([0-9]+)")
_GENERATED = "_ZT"  # C++'s thunks, and its wrappers of thread-local variables
_MOST_LISTED = 10


def symbols_in(text: str) -> list[str]:
    return [plain_name(name) for name in _SYMBOL.findall(text) if name] if "@" in text else []


def is_exported(function: Function) -> bool:
    """Otherwise LLVM may drop it, once nothing calls it."""
    return not _DISCARDABLE.match(function.header)


def with_exported(printed: str, symbol: str) -> str:
    def changed(header: re.Match[str]) -> str:
        return _DISCARDABLE.sub("define ", header[0], count=1) if plain_name(header[1]) == symbol else header[0]

    return re.sub(rf"^define {SIGNATURE.pattern}", changed, printed, flags=re.MULTILINE)


def source_name(symbol: str) -> str:
    """Of a C++ function, as in `space::name`. Any other symbol stays as it is."""
    if not (head := _MANGLED.match(mangled := symbol.encode())):  # lengths are in bytes
        return symbol
    parts, position = list[bytes](), head.end()
    while (head[1] or not parts) and (part := _PART.match(mangled, position)):
        position = part.end() + int(part[1][:9])
        parts.append(mangled[part.end() : position])
    if not parts or (head[1] and not mangled.startswith((b"E", b"I", b"B"), position)):
        return symbol
    named = [b"std"] * bool(head[2]) + [part for part in parts if not part.startswith(b"_GLOBAL__N")]
    return b"::".join(named).decode(errors="replace")


class Symbols:
    def __init__(self, module: Module) -> None:
        self.functions = {function.name: function for function in module.functions}
        self.globals = {plain_name(name): text for name, text in module.definitions.items() if name[0] == "@"}
        self.declarations = {plain_name(name): line for name, line in module.declarations.items()}
        self._named_by = cache(self._find_named)

    def _find_named(self, name: str) -> list[str]:
        if not (function := self.functions.get(name)):
            return symbols_in(self.globals.get(name, ""))
        signature = SIGNATURE.match(function.header)
        assert signature
        texts = [function.header[signature.end() :]]
        for instruction in function.instructions():
            texts += (
                [] if instruction.is_record else [*instruction.texts, *(each.name for each in instruction.operands)]
            )
        return [name for text in texts for name in symbols_in(text)]

    def reached_from(self, names: Iterable[str]) -> set[str]:
        """Those, and all that they name, directly or not."""
        found = set(pending := list(names))
        while pending:
            pending += (new := {*self._named_by(pending.pop())} - found)
            found |= new
        return found

    def constructed(self) -> set[str]:
        """The variables that code may set before `main`, so that they do not start with the value that they state."""
        reached = self.reached_from(["llvm.global_ctors"])
        return {name for name in reached if _VARIABLE.match(self.globals.get(name, ""))}

    def aliased(self, name: str) -> Function | None:
        text = self.globals.get(name, "")
        return self.functions.get(found[-1]) if _ALIAS.match(text) and (found := symbols_in(text)) else None

    def entries(self) -> list[Function]:
        """The functions other than local and inline ones that something else uses."""
        used = {name for user in (*self.functions, *self.globals) for name in self._named_by(user) if name != user}
        written = (function for name, function in self.functions.items() if not name.startswith(_GENERATED))
        return [function for function in written if is_exported(function) or function.name not in used]

    def matching(self, name: str) -> list[Function]:
        """By its symbol, or else by what C++ calls it, with or without its namespaces."""
        for symbol in (name, name.removeprefix("@")):
            if symbol in self.functions:
                return [self.functions[symbol]]
        named = {function: source_name(symbol) for symbol, function in self.functions.items()}
        whole = [function for function, written in named.items() if written == name]
        return whole or [function for function, written in named.items() if written.endswith(f"::{name}")]

    def only(self, name: str, file: str) -> Function:
        found = self.matching(name)
        if len(found) == 1:
            return found[0]
        if found:
            labels = [Label(each.span, f"this is `{each.name}`") for each in found[:_MOST_LISTED] if each.span]
            message, advice = f"{file} has several functions `{name}`", "give `--graph` the symbol of one"
            raise LoomlogError("no-graph", message, related=labels, help=advice)
        if name in self.declarations:
            raise LoomlogError("no-graph", f"{file} declares `{name}`, but does not define it")
        names = list(dict.fromkeys(source_name(function.name) for function in self.entries()))
        listed = ", ".join(f"`{each}`" for each in names[:_MOST_LISTED]) + ", and more" * (len(names) > _MOST_LISTED)
        notes, guess = [f"it has {listed}"] * bool(names), did_you_mean(name, map(source_name, self.functions))
        raise LoomlogError("no-graph", f"{file} has no function `{name}`", notes=notes, help=guess)
