"""The figures so far, in a file that is written again after each measure."""

import os
import platform
from pathlib import Path

import msgspec
import psutil

from benchmarks.figures import Figure


class Taken(msgspec.Struct):
    figures: list[Figure]
    seconds: float
    """How long the measure lasted, to check its estimate by."""
    failed: bool = False


class Results(msgspec.Struct):
    machine: str = ""
    versions: dict[str, str] = {}
    """By system."""
    taken: dict[str, dict[str, Taken]] = {}
    """By system, then by measure."""

    @staticmethod
    def read(path: Path) -> "Results":
        return msgspec.json.decode(path.read_bytes(), type=Results) if path.exists() else Results()

    def write(self, path: Path) -> None:
        draft = path.with_suffix(".draft")
        draft.write_bytes(msgspec.json.format(msgspec.json.encode(self), indent=1) + b"\n")
        draft.replace(path)

    def has(self, system: str, measure: str) -> bool:
        taken = self.taken.get(system, {}).get(measure)
        return taken is not None and not taken.failed

    def figures(self, system: str, measure: str) -> list[Figure]:
        taken = self.taken.get(system, {}).get(measure)
        return taken.figures if taken else []

    def figure(self, system: str, title: str) -> Figure | None:
        figures = (each for taken in self.taken.get(system, {}).values() for each in taken.figures)
        return next((figure for figure in figures if figure.title == title), None)


def this_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return (
        f"{len(os.sched_getaffinity(0))} cores of {next(iter(models), platform.machine())} and "
        f"{psutil.virtual_memory().total / 2**30:.0f} GB, with Linux "
        f"{platform.release().partition('-')[0]} and Python {platform.python_version()}"
    )
