import pytest

from tests.support.engine_harness import Harness


@pytest.fixture
def harness_with():
    """Makes harnesses with other settings. Each has its invariants checked as the test ends."""
    made = []

    def make(**settings):
        made.append(Harness(**settings))
        return made[-1]

    yield make
    for harness in made:
        harness.check()


@pytest.fixture
def harness(harness_with):
    return harness_with()
