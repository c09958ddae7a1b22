"""Dags that start by themselves. Each measure has a server of its own, with only its Dags."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from functools import partial
from math import ceil
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.footprint import footprint
from benchmarks.stages import serving_copies
from benchmarks.systems import Server, System
from benchmarks.workloads import POLL_SECONDS
from scripts.oracle.rest import RestDriver, Run

DAGS = Path(__file__).parent / "scheduled"
SAMPLES_PER_REPEAT = 34  # So that the default of three repeats has a 99th percentile.
WARM_UP = 2
DAYS = 365
IDLE_FILES = 20
IDLE_SECONDS = 300  # Dexaflow parses such large files again one at a time, and minutes apart.


def due_run(system: System, repeats: int) -> Iterator[Figure]:
    with _serving(system, "due", dags=1) as server:
        runs = _successes(server.api, "due", WARM_UP + SAMPLES_PER_REPEAT * repeats)
        delays = [server.api.task_instances(run)[0].start_date - run.run_after for run in runs]
    yield from _latency("From a run's due time to its first task", delays[WARM_UP:])


def asset_consumer(system: System, repeats: int) -> Iterator[Figure]:
    delays = []
    with _serving(system, "asset", dags=2) as server:
        api = server.api
        for count in range(1, WARM_UP + SAMPLES_PER_REPEAT * repeats + 1):
            producer = api.trigger("producer")
            consumer = _successes(api, "consumer", count)[-1]
            [wrote], [read] = api.task_instances(producer), api.task_instances(consumer)
            delays.append(read.start_date - wrote.end_date)
    yield from _latency("From a producer's end to its consumer's task", delays[WARM_UP:])


def catch_up(system: System, repeats: int) -> Iterator[Figure]:
    def seconds() -> float:
        with _serving(system, "catch_up", dags=1) as server:
            start = datetime.now(UTC)
            server.api.unpause("catch_up")
            runs = _successes(server.api, "catch_up", DAYS)
        return (max(run.end_date for run in runs) - start).total_seconds()

    yield Figure(
        f"Catching up {DAYS} days of three tasks", "s", [seconds() for _ in range(repeats)]
    )


def idle_schedules(system: System, repeats: int) -> Iterator[Figure]:
    dags = 100 * IDLE_FILES
    with _serving(system, "idle", dags, copies=IDLE_FILES) as server:
        yield from footprint(server, f"{dags:,} scheduled Dags, idle", IDLE_SECONDS)


def _serving(
    system: System, name: str, dags: int, copies: int = 1
) -> AbstractContextManager[Server]:
    [source] = (DAGS / name).glob("*.py")
    return serving_copies(system, source, copies, dags)


def _successes(api: RestDriver, dag_id: str, count: int) -> list[Run]:
    """The Dag's first runs, once so many have succeeded. The times are read from the records."""
    succeeded = partial(api.count, f"/dags/{dag_id}/dagRuns", state="success")
    api.wait_for(f"{count} runs of {dag_id}", lambda: succeeded() >= count, every=POLL_SECONDS)
    return api.runs(dag_id, "success")[:count]


def _latency(title: str, delays: list[timedelta]) -> Iterator[Figure]:
    samples = sorted(1000 * delay.total_seconds() for delay in delays)
    yield Figure(title, "ms", samples)
    yield Figure(f"{title}, p99", "ms", [samples[ceil(0.99 * len(samples)) - 1]])
