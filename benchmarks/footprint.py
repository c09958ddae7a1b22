"""How long a server takes to start, and what it uses while it waits. Linux only, for PSS."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from benchmarks.figures import Figure
from benchmarks.sizes import SMALL
from benchmarks.systems import Server
from benchmarks.workloads import Engine
from scripts.oracle.processes import process_tree

START = "Start to a triggerable Dag"
SETTLE_SECONDS = 1 if SMALL else 10
# Long enough to hold one of Airflow's rounds of parsing.
WINDOW_SECONDS = 1 if SMALL else 30
# Each trigger looks once in this time.
ROUND_SECONDS = 1 if SMALL else 60
DEFERRED_TASKS = 5 if SMALL else 5000


def start(engine: Engine, repeats: int) -> Iterator[Figure]:
    yield Figure(START, "s", [engine.start_seconds])


def idle(engine: Engine, repeats: int) -> Iterator[Figure]:
    yield from footprint(engine, "Idle")


def idle_memory(engine: Engine, repeats: int) -> Iterator[Figure]:
    time.sleep(SETTLE_SECONDS)
    yield _memory(engine, "Idle")


def deferred(server: Server, repeats: int) -> Iterator[Figure]:
    yield from _waiting(server, "a time")


def polling(server: Server, repeats: int) -> Iterator[Figure]:
    """On Dexaflow a wait for a time needs no running trigger. Any other wait does."""
    yield from _waiting(server, "a file")


def _waiting(server: Server, awaited: str) -> Iterator[Figure]:
    api = server.api
    run = api.trigger("deferred", {"width": DEFERRED_TASKS, "awaited": awaited})
    api.wait_for(
        "every task to defer",
        lambda: api.count_task_instances(run, "deferred") == DEFERRED_TASKS,
        every=2,
        limit=4 * 3600,
    )
    yield from footprint(server, f"{DEFERRED_TASKS:,} tasks deferred for {awaited}", ROUND_SECONDS)
    api.fail(run)


def footprint(server: Engine, title: str, window: float = WINDOW_SECONDS) -> Iterator[Figure]:
    time.sleep(SETTLE_SECONDS)
    cpu_before, began = _total(server, _cpu_seconds), time.monotonic()
    time.sleep(window)
    share = (_total(server, _cpu_seconds) - cpu_before) / (time.monotonic() - began)
    yield _memory(server, title)
    yield Figure(f"{title}: CPU", "% of a core", [100 * share])


def _memory(server: Engine, title: str) -> Figure:
    pss = _total(server, lambda process: process.memory_full_info().pss)
    return Figure(f"{title}: memory (PSS)", "MB", [pss / 1e6])


def _total(server: Engine, quantity: Callable[[psutil.Process], float]) -> float:
    total = 0.0
    for pid in server.pids:
        for process in process_tree(pid):
            with suppress(psutil.NoSuchProcess):
                total += quantity(process)
    return total


def _cpu_seconds(process: psutil.Process) -> float:
    """With that of its finished children, or short-lived parsers would go uncounted."""
    times = process.cpu_times()
    return times.user + times.system + times.children_user + times.children_system
