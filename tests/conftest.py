import gc
import os
import signal

import pytest

from loomlog.cli import GC_THRESHOLDS
from loomlog.datalog.machine import pruning
from loomlog.startup import xdsl_classes

pytest.register_assert_rewrite("support")
gc.set_threshold(*GC_THRESHOLDS)
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would our children
xdsl_classes.adjust_on_import()  # as in a command; the tests that start Python for the API have xDSL as it is


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and ignore the user's settings.

    xdist's workers share one cache, so that the rules are compiled once.
    """
    base = tmp_path_factory.getbasetemp()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOMLOG_CACHE", str((base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"))
        patch.setenv(
            "LOOMLOG_NO_CACHE", "1"
        )  # or a test that patches the code, or counts its work, would get old results
        for limit in ("MOST_ENTRIES", "MOST_BYTES"):  # or the tests' own programs push out the bundled ones
            patch.setattr(pruning, limit, 16 * getattr(pruning, limit))
        for name in ("LOOM_INDEX_WIDTH", "LOOMLOG_RULES_DIR", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield
