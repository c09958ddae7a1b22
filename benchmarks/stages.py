"""What measures are taken on. Those that share a stage share one start of the system."""

import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from benchmarks.peers import Peer
from benchmarks.systems import Server, System
from benchmarks.workloads import Engine
from scripts.oracle.environment import environment, project_pins

EVERYDAY = Path(__file__).parent / "dags"
HEAVY = Path(__file__).parent / "heavy"
REPORT = Path(__file__).parent / "many_files" / "report.py"
_PANDAS = ("pandas==3.1.2", "numpy==2.4.6")
_OWN_DEPENDENCY = ("humanize==4.17.0",)


def alone(system: System) -> AbstractContextManager[System]:
    """For a measure that starts whatever it needs."""
    return nullcontext(system)


def everyday(system: System | Peer) -> AbstractContextManager[Engine]:
    if isinstance(system, Peer):
        return system.start()
    return _serving(system, list(EVERYDAY.glob("*.py")))


def heavy(system: System) -> AbstractContextManager[Server]:
    """Apart, since these Dags would add to the cost of an idle server."""
    files = [EVERYDAY / "etl.py", *HEAVY.glob("*.py")]
    return _serving(system, files, PYTHONPATH=str(install_libraries()))


@contextmanager
def for_commands(system: System) -> Iterator[Server]:
    """Apart, since commands change it. The three copies of the daily report stay paused."""
    with project([EVERYDAY / "etl.py", REPORT]) as (dags, scratch):
        for number in (1, 2):
            shutil.copy(REPORT, dags / f"unwanted_{number}.py")
        with system.serve(dags, scratch) as server:
            _wait_for_dags(server, 4, every=0.2)
            server.api.unpause("etl")
            yield server


def install_libraries() -> Path:
    """Returns a folder with pandas, which both systems import. uv's cache has the rest."""
    environment(_OWN_DEPENDENCY)
    dateutil = [pin for pin in project_pins() if pin.startswith("python-dateutil==")]
    return next(environment(_PANDAS, dateutil).glob("lib/*/site-packages"))


@contextmanager
def project(files: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
    """A Dags folder with copies of the files, and a scratch folder around its project."""
    with tempfile.TemporaryDirectory(prefix="benchmark-") as scratch:
        dags = Path(scratch, "project", "dags")
        dags.mkdir(parents=True)
        for file in files:
            shutil.copy(file, dags)
        yield dags, Path(scratch)


@contextmanager
def serving_copies(system: System, source: Path, copies: int, dags: int) -> Iterator[Server]:
    """Its start lasts until so many Dags are listed."""
    with project([]) as (folder, scratch):
        for number in range(copies):
            shutil.copy(source, folder / f"{source.stem}_{number}.py")
        with system.serve(folder, scratch) as server:
            _wait_for_dags(server, dags, every=0.2)
            server.start_seconds = time.monotonic() - server.launched_at
            yield server


@contextmanager
def _serving(system: System, files: Sequence[Path], **environ: str) -> Iterator[Server]:
    """Each file holds one Dag, of the same name. Its start lasts until the first is listed."""
    with project(files) as (dags, scratch), system.serve(dags, scratch, **environ) as server:
        _wait_for_dags(server, 1, every=0.02)
        server.start_seconds = time.monotonic() - server.launched_at
        _wait_for_dags(server, len(files), every=0.2)
        for file in files:
            server.api.unpause(file.stem)
        yield server


def _wait_for_dags(server: Server, count: int, every: float) -> None:
    server.api.wait_for(f"{count} Dags", lambda: server.api.count("/dags") >= count, every=every)
