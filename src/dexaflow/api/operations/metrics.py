"""Prometheus metrics. Gauges are of the store, and counters of this process's scheduler."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from fastapi import Response

from dexaflow.api.call import Call
from dexaflow.api.routing import Routes
from dexaflow.model.access import Role
from dexaflow.model.run import Pool
from dexaflow.scheduler.activity import WAIT_BOUNDS
from dexaflow.store import StoreError
from dexaflow.store.browse.gauges import read_gauges
from dexaflow.store.browse.resources import slots_by_state

if TYPE_CHECKING:
    from prometheus_client import Metric

routes = Routes()

_PULSE_SECONDS = 3


@routes.get("/metrics", Role.VIEWER)
def get_metrics(call: Call) -> Response:
    from prometheus_client import CONTENT_TYPE_LATEST, PROCESS_COLLECTOR, generate_latest

    class Collector:
        def collect(self) -> "list[Metric]":
            return [*_of_store(call), *_of_scheduler(call), *PROCESS_COLLECTOR.collect()]

    return Response(generate_latest(Collector()), media_type=CONTENT_TYPE_LATEST)


def _of_store(call: Call) -> "Iterator[Metric]":
    now = read_gauges(call.tx)
    yield _metric("dags", "Dags that load.", "state", now.dags)
    yield _metric("import_errors", "Files that do not load.", "project", now.import_errors)
    yield _metric("runs", "Unfinished runs.", "dag_id state", now.runs)
    yield _metric("task_instances", "Those of unfinished runs.", "dag_id state", now.task_instances)
    sizes = {(pool.name,): pool.slots for pool in call.tx.all(Pool)}
    yield _metric("pool_size", "A pool's slots, or -1 for no limit.", "pool", sizes)
    slots = {
        (pool, state): count
        for pool, counts in slots_by_state(call.tx).items()
        for state, count in counts.items()
    }
    yield _metric("pool_slots", "Slots that tasks hold or wait for.", "pool state", slots)
    call.release()


def _of_scheduler(call: Call) -> "Iterator[Metric]":
    from prometheus_client.core import HistogramMetricFamily

    scheduler, done = call.services.scheduler, call.services.activity
    pulse = None
    if not scheduler.refusal:
        with suppress(TimeoutError, StoreError):
            pulse = scheduler.pulse().result(_PULSE_SECONDS)
    yield _metric("scheduler_up", "Whether this process schedules.", "", {(): bool(pulse)})
    yield _metric("agents", "Connected agents.", "", {(): len(pulse.agents) if pulse else 0})
    yield _metric("runs_ended_total", "Runs that have ended.", "dag_id state", done.runs)
    yield _metric("tries_ended_total", "Tries that have ended.", "dag_id state", done.tries)
    yield _metric("failed_commits_total", "Batches that failed.", "", {(): done.failed_commits})
    yield HistogramMetricFamily(
        "dexaflow_task_wait_seconds",
        "From a task's being ready to its start.",
        buckets=list(zip([*map(str, WAIT_BOUNDS), "+Inf"], accumulate(done.waits), strict=True)),
        sum_value=done.waited_seconds,
    )


def _metric(name: str, about: str, labels: str, values: Mapping[Any, int]) -> "Metric":
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    family = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = family(f"dexaflow_{name}", about, labels=labels.split())
    for key, value in sorted(dict(values).items()):
        metric.add_metric(list(map(str, key)), value)
    return metric
