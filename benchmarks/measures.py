"""Every measure, in the order in which they are taken."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import Enum
from typing import Any

from benchmarks import (
    authoring,
    commands,
    deploying,
    fleet,
    footprint,
    history,
    projects,
    reading,
    scheduling,
    workloads,
)
from benchmarks.figures import Figure
from benchmarks.stages import alone, everyday, for_commands, heavy

LONG_SECONDS = 100
"""A measure that lasts longer than this on some system is taken there only when it is named."""


class Section(Enum):
    RUNS = "Runs"
    SERVING = "Starting, waiting and reading"
    COMMANDS = "Commands"


@dataclass(frozen=True)
class Measure:
    name: str
    take: Callable[[Any, int], Iterable[Figure]]
    """It is given what its stage yields, and the number of samples."""
    stage: Callable[[Any], AbstractContextManager[Any]]
    seconds: Mapping[str, int]
    """The systems that it is for, and about how long it lasts on each with two cores."""
    section: Section = Section.SERVING


def _on(**seconds: int) -> dict[str, int]:
    return {name.replace("_", "-"): estimate for name, estimate in seconds.items()}


def _run(name: str, workload: workloads.Workload, **seconds: int) -> Measure:
    return Measure(name, workload, everyday, _on(**seconds), Section.RUNS)


# fmt: off
MEASURES = (
    Measure("start", footprint.start, everyday,
            _on(dexaflow=0, server=0, airflow=0, airflow_default=0, prefect=0, dagster=0)),
    # On a server that has done nothing yet.
    Measure("idle", footprint.idle, everyday,
            _on(dexaflow=40, server=40, airflow=40, airflow_default=40)),
    Measure("idle", footprint.idle_memory, everyday, _on(prefect=10, dagster=10)),
    _run("etl", workloads.ETL, dexaflow=4, reused=4, server=4, airflow=7, airflow_default=9,
         prefect=15, prefect_called=12, dagster=14, dbos=1),
    _run("chain", workloads.CHAIN, dexaflow=4, reused=4, server=6, airflow=10, airflow_default=35,
         prefect=8, prefect_called=6, dagster=22, dbos=2),
    _run("fan_out", workloads.FAN_OUT, dexaflow=10, reused=6, server=13, airflow=65,
         airflow_default=70, prefect=12, prefect_called=8, dagster=80, dbos=4),
    _run("layers", workloads.LAYERS, dexaflow=8, reused=6, server=10, airflow=42,
         airflow_default=48, prefect=10, prefect_called=8, dagster=65, dbos=4),
    _run("many_runs", workloads.MANY_RUNS, dexaflow=7, reused=7, server=9, airflow=45,
         airflow_default=48, prefect=80, prefect_called=12, dagster=150, dbos=4),
    _run("impure", workloads.IMPURE, dexaflow=4, server=6, airflow=7),
    _run("large_xcom", workloads.LARGE_XCOM, dexaflow=6, server=8, airflow=5),
    _run("talkative", workloads.TALKATIVE, dexaflow=6, server=6, airflow=11),
    Measure("reads", reading.reads, everyday, _on(dexaflow=3, server=3, airflow=5)),
    Measure("import_error", authoring.import_error, everyday, _on(dexaflow=4, airflow=5)),
    Measure("map_scaling", workloads.map_scaling, everyday,
            _on(dexaflow=400, server=550, airflow=4000)),
    # Last on their stage, because the memory that they take is not all given back.
    Measure("deferred", footprint.deferred, everyday, _on(dexaflow=110, server=130, airflow=2000)),
    Measure("polling", footprint.polling, everyday, _on(dexaflow=110, server=130, airflow=2000)),
    Measure("pandas", workloads.PANDAS, heavy, _on(dexaflow=5, airflow=10), Section.RUNS),
    Measure("own_environment", projects.own_environment, heavy, _on(dexaflow=8), Section.RUNS),
    Measure("own_environment", projects.virtualenv_tasks, heavy, _on(airflow=8), Section.RUNS),
    Measure("thousand", workloads.THOUSAND, heavy, _on(dexaflow=40, airflow=550), Section.RUNS),
    Measure("commands", commands.on_lite, for_commands, _on(dexaflow=45), Section.COMMANDS),
    Measure("commands", commands.on_a_server, for_commands, _on(server=12), Section.COMMANDS),
    Measure("commands", commands.on_airflow, for_commands, _on(airflow=95), Section.COMMANDS),
    Measure("many_files", projects.many_files, alone, _on(dexaflow=25, airflow=95)),
    Measure("dag_test", authoring.dag_test, alone, _on(dexaflow=11, airflow=40)),
    Measure("deploy", deploying.deploy, alone, _on(server=10)),
    Measure("take_over", deploying.take_over, alone, _on(server=40)),
    Measure("fleet", fleet.fleet, alone, _on(server=150)),
    Measure("history", history.history, alone, _on(dexaflow=200, server=500)),
    Measure("long_log", history.long_log, alone, _on(dexaflow=15, server=20)),
    Measure("asset_consumer", scheduling.asset_consumer, alone,
            _on(dexaflow=110, server=115, airflow=110)),
    Measure("due_run", scheduling.due_run, alone, _on(dexaflow=210, server=215, airflow=105)),
    Measure("catch_up", scheduling.catch_up, alone,
            _on(dexaflow=40, server=60, airflow=390), Section.RUNS),
    Measure("idle_schedules", scheduling.idle_schedules, alone,
            _on(dexaflow=320, server=330, airflow=400)),
)
# fmt: on

NAMES = tuple(dict.fromkeys(measure.name for measure in MEASURES))
