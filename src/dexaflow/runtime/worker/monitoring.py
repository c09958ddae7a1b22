"""Airflow's metrics and traces, for those who have turned them on. Others pay nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

from airflow.sdk._shared.observability.metrics import stats
from airflow.sdk.configuration import conf
from airflow.sdk.execution_time import task_runner
from airflow.sdk.observability.metrics import stats_utils

from dexaflow.model.sdk.startup import StartupDetails

_METRICS_ON = any(
    conf.getboolean("metrics", option, fallback=False)
    for option in ("statsd_on", "statsd_datadog_enabled", "otel_on")
)
_TRACES_ON = conf.getboolean("traces", "otel_on", fallback=False)


def silence() -> None:
    stats.initialize(factory=None, export_legacy_names=False)


def start() -> None:
    if _METRICS_ON:
        legacy_names = conf.getboolean("metrics", "legacy_names_on")
        stats.initialize(factory=stats_utils.get_stats_factory(), export_legacy_names=legacy_names)


@contextmanager
def traced(startup: StartupDetails) -> Iterator[None]:
    if not _TRACES_ON:
        yield
        return
    ti = startup.ti
    attributes = {
        "airflow.dag_id": ti.dag_id,
        "airflow.task_id": ti.task_id,
        "airflow.dag_run.run_id": ti.run_id,
        "airflow.task_instance.try_number": ti.try_number,
        "airflow.task_instance.map_index": ti.map_index,
    }
    span = task_runner.tracer.start_as_current_span(f"worker.{ti.task_id}", attributes=attributes)
    with task_runner.flush_spans(), span:
        yield
