"""What only `dexaflow server` does: taking a deploy, and passing the lead on."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from benchmarks.figures import Figure, timed
from benchmarks.stages import EVERYDAY, project
from benchmarks.systems import Cluster, DexaflowServer
from benchmarks.workloads import wait_until_ended


@contextmanager
def _with_etl(system: DexaflowServer, replicas: int) -> Iterator[Cluster]:
    with (
        project([EVERYDAY / "etl.py"]) as (dags, scratch),
        system.cluster(dags, scratch, replicas) as cluster,
    ):
        yield cluster


def deploy(system: DexaflowServer, repeats: int) -> Iterator[Figure]:
    """The whole command. When it ends, a trigger runs the new code."""

    def seconds() -> float:
        with (cluster.dags / "etl.py").open("a") as file:
            file.write(f"# {time.time()}\n")
        return cluster.command("deploy")

    with _with_etl(system, replicas=1) as cluster:
        yield timed("`dexaflow deploy` of a change of code", seconds, repeats)


def take_over(system: DexaflowServer, repeats: int) -> Iterator[Figure]:
    def seconds() -> float:
        with _with_etl(system, replicas=2) as cluster:
            leader, follower = cluster.replicas
            follower.api.unpause("etl")
            start = datetime.now(UTC)
            os.kill(leader.pids[0], signal.SIGKILL)
            time.sleep(0.1)  # a request that met it as it died would rightly be left in doubt
            run = wait_until_ended(follower.api, follower.api.trigger("etl"))
            if run.state != "success" or not run.end_date:
                raise RuntimeError(f"The run after the take-over ended as {run.state}.")
            return (run.end_date - start).total_seconds()

    title = "SIGKILL of the leader to the end of a new ETL run"
    yield Figure(title, "s", [seconds() for _ in range(repeats)])
