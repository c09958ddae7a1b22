"""The results as Markdown, and their place in docs/performance.md."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.contenders import CONTENDERS
from benchmarks.figures import Figure, rounded
from benchmarks.footprint import START
from benchmarks.measures import MEASURES, Section
from benchmarks.results import Results
from benchmarks.workloads import ON_EVERY_SYSTEM

PLOT = "images/performance.svg"
_MARKED = re.compile(r"(?<=<!-- figures: begin -->\n).*(?=<!-- figures: end -->)", re.DOTALL)
_OURS = ("dexaflow", "server")
_WORKLOADS = [workload.title for workload in ON_EVERY_SYSTEM]


def write_page(results: Results, page: Path) -> None:
    text, count = _MARKED.subn(lambda _: f"\n{markdown(results)}\n", page.read_text())
    if not count:
        raise ValueError(f"{page} has no markers for the figures.")
    page.write_text(text)


def markdown(results: Results) -> str:
    versions = ", ".join(dict.fromkeys(results.versions.values()))
    parts = [
        f"![The time of five workloads on each system]({PLOT})",
        f"Taken on {results.machine}.\nThe versions are {versions}.",
        *_beside_airflow(results, Section.RUNS, "From the trigger to the run's end."),
        *_beside_airflow(results, Section.SERVING, "Memory and CPU include PostgreSQL's."),
        *_peers(results),
        *_reused(results),
        *_commands(results),
        *_alone(results),
    ]
    return "\n\n".join(parts) + "\n"


def _beside_airflow(results: Results, section: Section, text: str) -> Iterator[str]:
    rows = []
    for title in _titles(results, section):
        if tuned := results.figure("airflow", title):
            best = _best_airflow(results, title)
            ours = [_with_ratio(results.figure(system, title), best) for system in _OURS]
            default = results.figure("airflow-default", title)
            rows.append([title, _value(default), _value(tuned), *ours])
    header = ["", *_headings("airflow-default", "airflow", *_OURS)]
    text += " In brackets is how many times better than the better Airflow."
    return _section(section.value, text, header, rows)


def _best_airflow(results: Results, title: str) -> Figure | None:
    """The tuning shortens a chain, and slows down wide work."""
    figures = (results.figure(system, title) for system in ("airflow", "airflow-default"))
    return min(filter(None, figures), key=lambda figure: figure.value, default=None)


def _peers(results: Results) -> Iterator[str]:
    titles = [*_WORKLOADS, START, "Idle: memory (PSS)"]
    rows = []
    for system, contender in sorted(CONTENDERS.items(), key=lambda it: not it[1].isolates_tasks):
        values = [_value(results.figure(system, title)) for title in titles]
        if any(values):
            rows.append([contender.title, "yes" if contender.isolates_tasks else "no", *values])
    header = ["", "A process for each task", *_WORKLOADS, "Start", "Idle memory"]
    text = "The [method](#systems) says how each is set up, and what it has made durable."
    return _section("Beside other engines", text, header, rows)


def _reused(results: Results) -> Iterator[str]:
    others = ("prefect", "prefect-called", "dbos")
    rows = []
    for title in _WORKLOADS:
        if ours := results.figure("reused", title):
            theirs = [_best_airflow(results, title), *(results.figure(it, title) for it in others)]
            cells = [f"{_value(it)} ({_ratio(it, ours)})" if it else "" for it in theirs]
            rows.append([title, _value(ours), *cells])
    text = (
        "A run's tasks [share processes](isolation.md#isolation-run), as on Prefect and DBOS.\n"
        "In brackets is how many times longer the other takes: under 1x, it is the faster."
    )
    header = ["", *_headings("reused"), "The better Airflow", *_headings(*others)]
    return _section("With `isolation: run`", text, header, rows)


def _commands(results: Results) -> Iterator[str]:
    rows = []
    for title in _titles(results, Section.COMMANDS):
        if ours := next(filter(None, (results.figure(system, title) for system in _OURS)), None):
            theirs = results.figure("airflow", title)
            uses = [_with_ratio(Figure(title, ours.unit, [use]), theirs) for use in ours.samples]
            rows.append([title, _value(theirs), *uses])
    header = ["`dexaflow`", "Airflow's equivalent", "First use", "Second use"]
    return _section("Commands", "From the command's start to its exit.", header, rows)


def _alone(results: Results) -> Iterator[str]:
    rows = [
        [title, *(_value(results.figure(system, title)) for system in _OURS)]
        for section in (Section.RUNS, Section.SERVING)
        for title in _titles(results, section)
        if not results.figure("airflow", title)
    ]
    text = "These were not taken on Airflow."
    return _section("Dexaflow alone", text, ["", *_headings(*_OURS)], rows)


def _titles(results: Results, section: Section) -> list[str]:
    titles = (
        figure.title
        for measure in MEASURES
        if measure.section is section
        for system in _OURS
        for figure in results.figures(system, measure.name)
    )
    return list(dict.fromkeys(titles))


def _section(
    heading: str, text: str, header: Sequence[str], rows: Sequence[Sequence[str]]
) -> Iterator[str]:
    if rows:
        head, *body = (f"| {' | '.join(cells)} |" for cells in (header, *rows))
        table = "\n".join([head, "|---" * len(header) + "|", *body])
        yield from (f"## {heading}", text, table)


def _headings(*systems: str) -> list[str]:
    return [CONTENDERS[system].title for system in systems]


def _value(figure: Figure | None) -> str:
    return f"{rounded(figure.value)} {figure.unit}".replace(" %", "%") if figure else ""


def _with_ratio(ours: Figure | None, theirs: Figure | None) -> str:
    if ours and theirs and ours.value:
        return f"{_value(ours)} ({_ratio(theirs, ours)})"
    return _value(ours)


def _ratio(theirs: Figure, ours: Figure) -> str:
    ratio = theirs.value / ours.value
    return f"{ratio:,.0f}x" if ratio >= 10 else f"{ratio:.2g}x"
