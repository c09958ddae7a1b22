"""The memory and CPU that a server's processes use while they wait. Linux only, for PSS."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from benchmarks.figures import Figure
from benchmarks.systems import Server
from scripts.oracle.processes import process_tree

SETTLE_SECONDS = 10
# Long enough to hold one of Airflow's rounds of parsing.
WINDOW_SECONDS = 30
DEFERRED_TASKS = 5000


def idle(server: Server, repeats: int) -> Iterator[Figure]:
    yield from footprint(server, "Idle")


def deferred(server: Server, repeats: int) -> Iterator[Figure]:
    api = server.api
    api.unpause("deferred")
    run = api.trigger("deferred", {"width": DEFERRED_TASKS})
    api.wait_for(
        "every task to defer",
        lambda: api.count_task_instances(run, "deferred") == DEFERRED_TASKS,
        every=2,
        limit=4 * 3600,
    )
    yield from footprint(server, f"{DEFERRED_TASKS:,} deferred tasks")


def footprint(server: Server, title: str, window: float = WINDOW_SECONDS) -> Iterator[Figure]:
    time.sleep(SETTLE_SECONDS)
    cpu_before, start = _total(server, _cpu_seconds), time.monotonic()
    time.sleep(window)
    share = (_total(server, _cpu_seconds) - cpu_before) / (time.monotonic() - start)
    pss = _total(server, lambda process: process.memory_full_info().pss)
    yield Figure(f"{title}: memory (PSS)", "MB", [pss / 1e6])
    yield Figure(f"{title}: CPU", "% of a core", [100 * share])


def _total(server: Server, quantity: Callable[[psutil.Process], float]) -> float:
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
