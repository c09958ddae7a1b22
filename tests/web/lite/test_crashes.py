"""The short form of `python -m scripts.crashes`."""

import pytest

from scripts.crashes import Victim, crashes


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with crashes(tmp_path_factory.mktemp("crashes")) as rig:
        yield rig


@pytest.mark.parametrize("victim", Victim)
def test_nothing_is_lost_and_no_try_runs_twice(rig, victim):
    rig.survive(victim)
