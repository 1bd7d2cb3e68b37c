"""Asks the rules about an input, and gives the answers in terms of its ops, blocks and values."""

from loomlog.backend.analysis.conclusions import Conclusions
from loomlog.backend.analysis.folder import BUNDLED, programs_for
from loomlog.backend.analysis.program import Analysis, EngineName
from loomlog.backend.analysis.rules import Rules

__all__ = ["BUNDLED", "Analysis", "Conclusions", "EngineName", "Rules", "programs_for"]
