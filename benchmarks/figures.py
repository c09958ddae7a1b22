"""What a measure yields, and how often it is sampled."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from benchmarks.sizes import SMALL

# What is quick is also noisy, so it gets further samples for as long as they are cheap.
_SPARE_SECONDS = 0 if SMALL else 3
_ENOUGH_SAMPLES = 9


@dataclass(frozen=True)
class Figure:
    """Samples of one quantity, of which less is better."""

    title: str
    unit: str
    samples: Sequence[float]

    @property
    def value(self) -> float:
        return median(self.samples)

    def __str__(self) -> str:
        text = f"{rounded(self.value)} {self.unit}"
        if len(self.samples) > 1:
            text += f" ({rounded(min(self.samples))} to {rounded(max(self.samples))})"
        return text


def timed(title: str, sample: Callable[[], float], repeats: int, unit: str = "s") -> Figure:
    """At least `repeats` samples. A system that is too slow for two has no warm-up here."""
    if repeats > 1:
        sample()
    end = time.monotonic() + _SPARE_SECONDS
    samples = [sample() for _ in range(repeats)]
    while len(samples) < _ENOUGH_SAMPLES and time.monotonic() < end:
        samples.append(sample())
    return Figure(title, unit, samples)


def rounded(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"
