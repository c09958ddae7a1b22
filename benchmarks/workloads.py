"""Runs, timed from the trigger to their end."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any, Protocol

from benchmarks import sizes
from benchmarks.figures import Figure, timed
from scripts.oracle.rest import RestDriver, Run

# The end is read from the run itself, so slow polling adds nothing to the time.
POLL_SECONDS = 1.0
_FIRST_POLL_SECONDS = 0.3


@dataclass(frozen=True)
class Outcome:
    """Of one run that succeeded, by the system's own records."""

    end: datetime
    tasks_succeeded: int
    result: object


class Engine(Protocol):
    """A running system."""

    pids: list[int]
    """The roots of all its processes, its database's among them."""
    start_seconds: float
    is_warm: bool

    def run(self, workload: "Workload") -> list[Outcome]:
        """Start all its runs, and wait for them. A failed one raises."""


@dataclass(frozen=True)
class Workload:
    title: str
    dag_id: str
    task_instances: int
    """How many must succeed in each run for the time to count."""
    result_task: str | None = None
    result: object = None
    """What `result_task` must return."""
    runs: int = 1
    conf: dict[str, Any] = field(default_factory=dict)

    def __call__(self, engine: Engine, repeats: int) -> Iterator[Figure]:
        warm_up(engine)
        yield timed(self.title, partial(self.seconds, engine), repeats)

    def seconds(self, engine: Engine) -> float:
        start = datetime.now(UTC)
        outcomes = engine.run(self)
        for outcome in outcomes:
            if (outcome.tasks_succeeded, outcome.result) != (self.task_instances, self.result):
                raise RuntimeError(
                    f"A run of {self.dag_id} gave {outcome.result!r} with {outcome.tasks_succeeded}"
                    f" tasks, and should give {self.result!r} with {self.task_instances}."
                )
        return (max(outcome.end for outcome in outcomes) - start).total_seconds()


def warm_up(engine: Engine) -> None:
    if not engine.is_warm:
        ETL.seconds(engine)
        engine.is_warm = True


def run_dag(api: RestDriver, workload: Workload) -> list[Outcome]:
    """The Dag must not be paused."""
    runs = [api.trigger(workload.dag_id, workload.conf) for _ in range(workload.runs)]
    # The last first, so that little is asked of the server until its work is done.
    time.sleep(_FIRST_POLL_SECONDS)
    ended = [wait_until_ended(api, run) for run in reversed(runs)]
    return [_outcome(api, run, workload.result_task) for run in ended]


def wait_until_ended(api: RestDriver, run: Run) -> Run:
    def ended() -> Run | None:
        current = api.refresh(run)
        return current if current.ended else None

    return api.wait_for(f"a run of {run.dag_id} to end", ended, every=POLL_SECONDS, limit=4 * 3600)


def _outcome(api: RestDriver, run: Run, result_task: str | None) -> Outcome:
    if run.state != "success" or not run.end_date:
        raise RuntimeError(f"A run of {run.dag_id} ended as {run.state}.")
    result = None
    if result_task:
        instance = f"/dags/{run.dag_id}/dagRuns/{run.run_id}/taskInstances/{result_task}"
        result = api.get(f"{instance}/xcomEntries/return_value")["value"]
    return Outcome(run.end_date, api.count_task_instances(run, "success"), result)


def fan_out(width: int) -> Workload:
    total = sum(number * number for number in range(width))
    title = f"{width:,} mapped tasks"
    return Workload(title, "fan_out", width + 2, "total", total, conf={"width": width})


def map_scaling(engine: Engine, repeats: int) -> Iterator[Figure]:
    """Whether a mapped task costs more in a wide map than in a narrow one."""
    for width in (sizes.MAP, 50 * sizes.MAP):
        [run] = fan_out(width)(engine, repeats)
        yield Figure(f"Each of {run.title}", "ms", [1000 * each / width for each in run.samples])


_SUMMARY = {"total": 242.75, "regions": 3}
_IN_LAYERS = sizes.DEPTH * sizes.WIDTH
_CORNER = f"task_{sizes.DEPTH - 1}_{sizes.WIDTH - 1}"

ETL = Workload("Three-task ETL", "etl", 3, "transform", _SUMMARY)
CHAIN = Workload(
    f"Chain of {sizes.CHAIN}", "chain", sizes.CHAIN, f"step_{sizes.CHAIN - 1}", sizes.CHAIN
)
FAN_OUT = fan_out(sizes.MAP)
LAYERS = Workload(f"{_IN_LAYERS} tasks in layers", "layers", _IN_LAYERS, _CORNER, _CORNER)
MANY_RUNS = Workload(f"{sizes.RUNS} ETL runs at once", "etl", 3, "transform", _SUMMARY, sizes.RUNS)
ON_EVERY_SYSTEM = (ETL, CHAIN, FAN_OUT, LAYERS, MANY_RUNS)

IMPURE = Workload("Chain of 10 whose import is not pure", "impure", 10)
LARGE_XCOM = Workload("Three tasks that pass 10 MB", "large_xcom", 3, "load", 10_000)
TALKATIVE = Workload("50,000 lines of log", "talkative", 2)
PANDAS = Workload("Ten tasks in a file that imports pandas", "with_pandas", 10, "total", 19_900)
THOUSAND = Workload(
    f"{4 * sizes.TABLES:,} tasks in one Dag", "thousand", 4 * sizes.TABLES, "table_0.load", 6
)
