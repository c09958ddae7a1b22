"""Keeps Lite busy with schedules, reloads and the UI's reads, and checks that nothing grows.

    python -m scripts.soak 1800

It compares the medians of the second and the last quarter of the time. The first is for warming up.
"""

import argparse
import contextlib
import io
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.lite import running_lite, write_files
from tests.support.waiting import eventually

MIB = 1 << 20
SECONDS_BETWEEN_SAVES = 20
SECONDS_BETWEEN_READS = 2
DAGS = """
    from datetime import timedelta

    from airflow.providers.standard.sensors.time_delta import WaitSensor
    from airflow.sdk import DAG, Asset, task

    ORDERS = Asset("orders")
    ON = dict(is_paused_upon_creation=False, max_active_runs=2)

    with DAG("producer", schedule=timedelta(seconds=4), description="save {number}", **ON):
        @task
        def numbers():
            return [1, 2, 3]

        @task(retries=1, retry_delay=0)
        def square(number, ti):
            print("x" * 10_000)
            assert number > 1 or ti.try_number > 1
            return number * number

        @task(outlets=[ORDERS])
        def total(squares):
            return sum(squares)

        total(square.expand(number=numbers()))

    with DAG("consumer", schedule=ORDERS, on_success_callback=print, **ON):
        WaitSensor(task_id="wait", time_to_wait=timedelta(seconds=0.1), deferrable=True)
"""
PAGES = (
    "/ui/dags?dag_runs_limit=14",
    "/ui/grid/runs/producer?limit=10",
    "/ui/grid/structure/producer?limit=10",
    "/ui/structure/structure_data?dag_id=producer",
    "/api/v2/dags/~/dagRuns/~/taskInstances?limit=50",
    "/api/v2/assets/events?limit=50",
)


class Sample(NamedTuple):
    memory_mib: float
    open_files: float
    processes: float
    wal_mib: float


ALLOWED_GROWTH = Sample(memory_mib=25, open_files=12, processes=2, wal_mib=4)
"""About what one more task in flight accounts for."""


def sample(lite):
    memory = files = count = 0
    for process in lite.processes():
        with contextlib.suppress(psutil.Error):
            memory += process.memory_full_info().pss
            files += process.num_fds()
            count += 1
    wal = sum(file.stat().st_size for file in lite.home.rglob("*-wal"))
    return Sample(memory / MIB, files, count, wal / MIB)


def read_as_the_ui_does(lite):
    for page in PAGES:
        lite.api.get(page).raise_for_status()
    for run in lite.get("dags/producer/dagRuns", state="success", order_by="-id", limit=1)[
        "dag_runs"
    ]:
        lite.log(f"dags/producer/dagRuns/{run['dag_run_id']}", "total")


def soak(lite, seconds):
    """Gives the samples of each quarter."""
    quarters, began, saves = [[], [], [], []], time.monotonic(), itertools.count(1)
    saved_at = began
    while (now := time.monotonic()) < began + seconds:
        if now - saved_at > SECONDS_BETWEEN_SAVES:
            write_files(lite.root, {"dags/soak.py": DAGS.format(number=next(saves))})
            saved_at = now
        read_as_the_ui_does(lite)
        quarters[int(4 * (now - began) / seconds)].append(sample(lite))
        time.sleep(SECONDS_BETWEEN_READS)
    return quarters


def count_runs(lite, dag_id, state):
    return lite.get(f"dags/{dag_id}/dagRuns", state=state)["total_entries"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("seconds", type=float)
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        root = Path(folder, "repo")
        write_files(root, {"dags/soak.py": DAGS.format(number=0)})
        with running_lite(root, Path(folder, "home")) as lite:
            eventually(lambda: "consumer" in lite.dag_ids())
            quarters = soak(lite, seconds)
            succeeded = {it: count_runs(lite, it, "success") for it in ("producer", "consumer")}
            failed = count_runs(lite, "~", "failed")

    medians = [Sample(*map(statistics.median, zip(*it, strict=True))) for it in quarters]
    print(f"Runs that succeeded: {succeeded}. Runs that failed: {failed}.")
    is_sound = not failed and all(succeeded.values())
    for name, allowed, *values in zip(Sample._fields, ALLOWED_GROWTH, *medians, strict=True):
        is_flat = values[3] - values[1] <= allowed
        is_sound &= is_flat
        print(f"{name:<12}", *(f"{it:8.1f}" for it in values), " flat" if is_flat else " GROWS")
    return 0 if is_sound else 1


if __name__ == "__main__":
    sys.exit(main())
