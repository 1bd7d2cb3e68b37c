"""Follows the directives that change the section, to tell code from data."""

import re

from loomlog.frontend.assembly.statements import STRING, unquoted

DIRECTIVES = (".text", ".data", ".rodata", ".bss", ".section", ".pushsection", ".popsection", ".previous")

_SECTION = re.compile(rf'\s*(?P<name>{STRING}|[^\s,]*)[^"#]*(?P<flags>{STRING}|#.*)?')


class Sections:
    def __init__(self) -> None:
        self._executable: set[str] = set()  # a section's flags are given only the first time
        self.is_code = self._was_code = True
        self._pushed: list[tuple[bool, bool]] = []

    def switch(self, directive: str, operands: str) -> None:
        if directive == ".pushsection":
            self._pushed.append((self.is_code, self._was_code))
        if directive == ".popsection":
            self.is_code, self._was_code = self._pushed.pop() if self._pushed else (self.is_code, self._was_code)
        elif directive == ".previous":
            self.is_code, self._was_code = self._was_code, self.is_code
        else:
            named = _SECTION.match(operands if directive.endswith("section") else directive)
            assert named
            name = unquoted(named["name"])
            if name.startswith(".text") or "x" in (named["flags"] or "").replace("#exclude", ""):
                self._executable.add(name)
            self.is_code, self._was_code = name in self._executable, self.is_code
