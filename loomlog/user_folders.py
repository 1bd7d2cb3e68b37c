"""Where loomlog keeps what is one user's own."""

import os
from pathlib import Path


def user_folder(variable: str, default: str) -> Path:
    """Ours, in one of XDG's base folders. `platformdirs` would add a twentieth to a small run's memory."""
    return Path(os.environ.get(variable) or os.path.expanduser(default), "loomlog")  # noqa: PTH111, which can raise
