"""What a measure yields, and the table that compares the systems."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median

from rich import box
from rich.table import Table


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
        text = f"{_rounded(self.value)} {self.unit}"
        if len(self.samples) > 1:
            text += f" ({_rounded(min(self.samples))} to {_rounded(max(self.samples))})"
        return text


def timed(title: str, seconds: Callable[[], float], repeats: int) -> Figure:
    """Call `seconds` once to warm up, then `repeats` times for the record."""
    seconds()
    return Figure(title, "s", [seconds() for _ in range(repeats)])


def comparison(results: Mapping[str, Sequence[Figure]]) -> Table:
    """A row for each figure and a column for each system, with the ratio if both ran."""
    has_ratio = results.keys() >= {"airflow", "dexaflow"}
    table = Table("Median (range)", *map(str.title, results), box=box.MARKDOWN)
    if has_ratio:
        table.add_column("Airflow / Dexaflow", justify="right")
    for figures in zip(*results.values(), strict=True):
        row = dict(zip(results, figures, strict=True))
        ratio = [_ratio(row["airflow"].value, row["dexaflow"].value)] if has_ratio else []
        table.add_row(figures[0].title, *map(str, figures), *ratio)
    return table


def _ratio(theirs: float, ours: float) -> str:
    return f"{theirs / ours:.1f}x" if ours else "-"


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"
