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


def timed(title: str, sample: Callable[[], float], repeats: int, unit: str = "s") -> Figure:
    """Call `sample` once to warm up, then `repeats` times for the record."""
    sample()
    return Figure(title, unit, [sample() for _ in range(repeats)])


def comparison(results: Mapping[str, Sequence[Figure]]) -> Table:
    """A row for each figure and a column for each system, with the ratios to Airflow."""
    ours = [name for name in results if name != "airflow" and "airflow" in results]
    table = Table("Median (range)", *map(str.title, results), box=box.MARKDOWN)
    for name in ours:
        table.add_column(f"Airflow / {name.title()}", justify="right")
    rows: dict[str, dict[str, Figure]] = {}
    for name, figures in results.items():
        for figure in figures:
            rows.setdefault(figure.title, {})[name] = figure
    for title, row in rows.items():
        ratios = [_ratio(row.get("airflow"), row.get(name)) for name in ours]
        table.add_row(title, *(str(row.get(name, "-")) for name in results), *ratios)
    return table


def _ratio(theirs: Figure | None, ours: Figure | None) -> str:
    return f"{theirs.value / ours.value:.1f}x" if theirs and ours and ours.value else "-"


def _rounded(number: float) -> str:
    return f"{number:.0f}" if number >= 100 else f"{number:.3g}"
