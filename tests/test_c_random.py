"""Random C programs against clang. `support/c_trials.py` runs many more."""

import pytest

from support.c_trials import random_program, trial
from support.needs import share


@pytest.mark.parametrize("seed", share(range(100), 17))
def test_random_programs_agree_with_clang(seed):
    trial(random_program(seed))
