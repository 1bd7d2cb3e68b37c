"""What `import loomlog` gives. A refused input raises `LoomlogError`, and a wrong argument `ValueError`."""

from loomlog.api.functions import load, loads, query, solve
from loomlog.api.module import Module
from loomlog.api.nodes import Node
from loomlog.api.results import Answers, Explanation, Run
from loomlog.diagnostics import Diagnostic, LoomlogError
from loomlog.questions.causes import Cause
from loomlog.questions.explanation import Step

__all__ = [
    "Answers",
    "Cause",
    "Diagnostic",
    "Explanation",
    "LoomlogError",
    "Module",
    "Node",
    "Run",
    "Step",
    "load",
    "loads",
    "query",
    "solve",
]
