"""The processors that tests of something else try. `test_targets.py` tries them all."""

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201")
