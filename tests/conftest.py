import gc

import pytest

from loomlog.cli import GC_THRESHOLDS

pytest.register_assert_rewrite("support")
gc.set_threshold(*GC_THRESHOLDS)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Tests neither read nor fill the user's cache, and ignore the user's settings."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOOMLOG_CACHE", str(tmp_path_factory.mktemp("cache")))
        for name in ("LOOM_INDEX_WIDTH", "LOOMLOG_RULES_DIR", "FORCE_COLOR"):
            patch.delenv(name, raising=False)
        yield
