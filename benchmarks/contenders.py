"""The systems that are measured, each set up in one way."""

from dataclasses import dataclass

from benchmarks.peers import Peer
from benchmarks.peers.dagster import Dagster
from benchmarks.peers.dbos import Dbos
from benchmarks.peers.prefect import Prefect, PrefectCalled
from benchmarks.systems import Airflow, Dexaflow, DexaflowServer, System

_TUNED = {
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.05",
    "AIRFLOW__CORE__PARALLELISM": "8",
    "AIRFLOW__CORE__MAX_MAP_LENGTH": "100000",  # Only so that the widest maps are allowed.
}


@dataclass(frozen=True)
class Contender:
    title: str
    system: System | Peer
    isolates_tasks: bool
    """Whether each task gets a process of its own."""
    repeats: int
    start_seconds: int
    """An estimate, for starting and stopping it."""

    @property
    def is_ours(self) -> bool:
        return isinstance(self.system, Dexaflow)


CONTENDERS = {
    "dexaflow": Contender("Dexaflow Lite", Dexaflow(), True, 3, 3),
    "reused": Contender("Dexaflow, `isolation: run`", Dexaflow("isolation: run"), False, 3, 3),
    "server": Contender("Dexaflow server", DexaflowServer(), True, 3, 7),
    "airflow": Contender("Airflow, tuned", Airflow(_TUNED), True, 1, 28),
    "dbos": Contender("DBOS", Dbos(), False, 3, 4),
    "prefect-called": Contender("Prefect, called", PrefectCalled(), False, 1, 20),
    "prefect": Contender("Prefect, deployed", Prefect(), False, 1, 25),
    "dagster": Contender("Dagster", Dagster(), True, 1, 25),
    "airflow-default": Contender("Airflow, default", Airflow({}), True, 1, 30),
}
