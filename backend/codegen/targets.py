"""The processors that loomlog builds for."""

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")
DEFAULT_TARGET = "gfx942"
