"""A repository of many files, and a project with dependencies of its own."""

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, timed
from benchmarks.sizes import FILES
from benchmarks.stages import REPORT, serving_copies
from benchmarks.systems import Server, System
from benchmarks.workloads import Workload, warm_up

_PROJECT = Path(__file__).parent / "own_project"
_OWN = Workload("Three tasks in an environment of their own", "own_project", 3, "step_2", "3,000")


def many_files(system: System, repeats: int) -> Iterator[Figure]:
    def seconds() -> float:
        with serving_copies(system, REPORT, FILES, FILES) as server:
            return server.start_seconds

    title = f"Start until {FILES} Dag files are listed"
    yield Figure(title, "s", [seconds() for _ in range(repeats)])


def own_environment(server: Server, repeats: int) -> Iterator[Figure]:
    """Lite builds its environment when it is saved, before anyone can trigger its Dag."""
    warm_up(server)
    api, saved_at = server.api, time.monotonic()
    shutil.copytree(_PROJECT, server.dags / _PROJECT.name)
    listed = partial(api.count, "/dags", dag_id_pattern=_OWN.dag_id)
    api.wait_for("the project", listed, every=0.05)
    api.unpause(_OWN.dag_id)
    yield from _uses(_OWN, server, repeats, built_in=time.monotonic() - saved_at)


def virtualenv_tasks(server: Server, repeats: int) -> Iterator[Figure]:
    """Airflow's equivalent. Its first task builds the environment."""
    warm_up(server)
    yield from _uses(replace(_OWN, dag_id="in_virtualenv"), server, repeats, built_in=0)


def _uses(workload: Workload, server: Server, repeats: int, built_in: float) -> Iterator[Figure]:
    first = workload.seconds(server)
    yield Figure(f"{workload.title}: first run, and the build", "s", [built_in + first])
    yield Figure(f"{workload.title}: first run", "s", [first])
    yield timed(f"{workload.title}: later runs", partial(workload.seconds, server), repeats)
