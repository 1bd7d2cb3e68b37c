"""Finds the words among an instruction's operands, which is far cheaper than to read the operands."""

import re

from loomlog.frontend.assembly.statements import STRING

_MODIFIER = re.compile(
    rf"""{STRING}
      | (?<![\w.$@:\[(])((?!(?:[vsam]|acc|ttmp)[0-9]|v_)[a-z][a-z0-9_]++)(?![\w.$@\[])
      | [:(]\s*+([A-Z][A-Z0-9_]*+)(?![\w.$@])""",
    re.VERBOSE,
)


def modifiers(text: str) -> list[str]:
    """Bare words and keys, and the constants that keys are set to."""
    return [word or value for word, value in _MODIFIER.findall(text) if word or value]
