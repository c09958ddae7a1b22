"""One picture of the five common workloads: a panel for each, and a bar for each system."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.contenders import CONTENDERS
from benchmarks.figures import rounded
from benchmarks.results import Results
from benchmarks.workloads import ON_EVERY_SYSTEM

# Systems are compared only with those that isolate as much.
_GROUPS = {
    "Each task in a process of its own": ("dexaflow", "airflow", "airflow-default", "dagster"),
    "Tasks share processes": ("reused", "dbos", "prefect-called", "prefect"),
}
_OURS, _THEIRS, _INK = "#1565c0", "#b0b7bf", "#24292f"
_ROOM_FOR_LABELS = 1.5


def draw(results: Results, path: Path) -> None:
    style = {"font.size": 10, "text.color": _INK, "svg.hashsalt": "the same ids each time"}
    with matplotlib.rc_context(style):
        picture = Figure(figsize=(11, 4.7), layout="constrained")
        picture.get_layout_engine().set(w_pad=0.1, h_pad=0.07)
        bands = picture.subfigures(len(_GROUPS), hspace=0.06)
        for band, (heading, systems) in zip(bands, _GROUPS.items(), strict=True):
            band.suptitle(heading, x=0.009, ha="left", weight="bold")
            panels = band.subplots(1, len(ON_EVERY_SYSTEM), sharey=True)
            for panel, workload in zip(panels, ON_EVERY_SYSTEM, strict=True):
                _bars(panel, results, workload.title, systems)
            titles = [CONTENDERS[system].title.replace("`", "") for system in systems]
            panels[0].set_yticks(range(len(systems)), titles, ha="left", color=_INK)
            panels[0].tick_params(axis="y", pad=130)
            panels[0].set_ylim(len(systems) - 0.5, -0.5)
        note = "Seconds from the trigger to the end; less is better. Each panel has its own scale."
        picture.supxlabel(note, size=9, color="#57606a")
        path.parent.mkdir(exist_ok=True)
        picture.savefig(path, metadata={"Date": None})


def _bars(panel: Axes, results: Results, title: str, systems: Sequence[str]) -> None:
    longest = 0.0
    for place, system in enumerate(systems):
        if figure := results.figure(system, title):
            is_ours = CONTENDERS[system].is_ours
            colour = _OURS if is_ours else _THEIRS
            # The edge keeps the shortest bars visible.
            bar = panel.barh(place, figure.value, height=0.7, color=colour, edgecolor=colour)
            style = {"color": _OURS, "weight": "bold"} if is_ours else {}
            panel.bar_label(bar, [f"{rounded(figure.value)} s"], padding=3, **style)
            longest = max(longest, figure.value)
    panel.set_title(title, loc="left", size=10)
    panel.set_xlim(-0.01 * longest, _ROOM_FOR_LABELS * longest or 1)
    panel.set_xticks([])
    panel.tick_params(length=0)
    panel.set_frame_on(False)
