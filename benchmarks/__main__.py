"""The benchmark's command line."""

import signal
import sys
import tempfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from subprocess import CalledProcessError
from typing import Annotated

import typer

from benchmarks import page
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import NAMES, Measure
from benchmarks.results import Results, this_machine
from benchmarks.sizes import SMALL
from benchmarks.stages import heavy, install_libraries
from benchmarks.taking import Session, chosen, estimate

RESULTS = Path(__file__).with_name("results.json")
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)


@app.command()
def main(
    measures: Annotated[list[str] | None, typer.Argument(help=", ".join(NAMES))] = None,
    system: Annotated[list[str] | None, typer.Option(help=", ".join(CONTENDERS))] = None,
    repeats: Annotated[
        int | None, typer.Option(min=1, help="Samples.", show_default="3, or 1 on a slow system")
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Replace saved figures.")] = False,
    results: Annotated[
        Path | None, typer.Option(help="Save here, and leave the docs as they are.")
    ] = None,
    plan: Annotated[
        bool, typer.Option("--plan", help="Only install, and say how long the rest will take.")
    ] = False,
    page_only: Annotated[
        bool, typer.Option("--page", help="Only write the docs from the saved figures.")
    ] = False,
) -> None:
    """Take the measures that have no saved figures yet, and write docs/performance.md."""
    path = results or (Path(tempfile.mkdtemp(), RESULTS.name) if SMALL else RESULTS)
    session = Session(Results.read(path), path, repeats)
    names = _known(measures or [], NAMES)
    work = {
        name: [m for m in chosen(name, names) if again or not session.results.has(name, m.name)]
        for name in _known(system or [], CONTENDERS) or CONTENDERS
    }
    work = {name: todo for name, todo in work.items() if todo and not page_only}
    _show_plan(work)
    _prepare(session, work)
    if plan:
        return
    for name, todo in work.items():
        session.take(name, todo)
    print(page.markdown(session.results))
    if path == RESULTS:
        _write_docs(session.results)
    if session.failures:
        sys.exit(f"Failed: {', '.join(session.failures)}. The same command tries them again.")


def _known(names: Sequence[str], choices: Collection[str]) -> Sequence[str]:
    for name in names:
        if name not in choices:
            raise typer.BadParameter(f"{name!r} is not one of {', '.join(choices)}.")
    return names


def _show_plan(work: Mapping[str, Sequence[Measure]]) -> None:
    for name, todo in work.items():
        each = ", ".join(f"{measure.name} {measure.seconds[name]}" for measure in todo)
        print(f"{name}, about {estimate(name, todo)} s: {each}", file=sys.stderr)
    minutes = sum(estimate(name, todo) for name, todo in work.items()) / 60
    print(f"About {minutes:.0f} min in all, on two cores.", file=sys.stderr)


def _prepare(session: Session, work: dict[str, list[Measure]]) -> None:
    """Before anything is timed. A system that cannot be installed is taken out of `work`."""
    for name, todo in list(work.items()):
        session.results.machine = this_machine()
        try:
            session.results.versions[name] = CONTENDERS[name].system.prepare()
            if any(measure.stage is heavy for measure in todo):
                install_libraries()
        except CalledProcessError:
            session.failures.append(f"installing {name}")
            del work[name]


def _write_docs(results: Results) -> None:
    from benchmarks import plot  # matplotlib is slow to import, and a trial draws nothing

    page.write_page(results, PAGE)
    plot.draw(results, PAGE.parent / page.PLOT)


if __name__ == "__main__":
    # So that being told to stop also stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    app()
