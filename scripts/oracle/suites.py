"""For each suite: which Dags Airflow gets, how each is triggered, and what is kept."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from scripts.oracle.rest import Dag
from tests.conformance import examples
from tests.conformance.generated import recorded_plans, write_dag_files
from tests.conformance.recordings import ENVIRON, PROJECT, Suite, Tag


class Trigger(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    conf: dict[str, Any] = {}
    logical_date: str | None = None


@dataclass(frozen=True)
class Setting:
    """One suite, ready for an Airflow to be started on it."""

    dags: Path
    environ: Mapping[str, str]
    trigger_of: Callable[[Dag], Trigger | None]
    """None for a Dag that is not to be run."""


def prepare(suite: Suite, scratch: Path, dag_ids: Collection[str]) -> Setting:
    match suite:
        case Suite.WRITTEN:
            environ = ENVIRON | {
                "AIRFLOW__CORE__PLUGINS_FOLDER": str(PROJECT / "plugins"),
                # Airflow fails a task that is rescheduled for sooner than its process can exit.
                "RESCHEDULE_SECONDS": "8",
            }
            return Setting(PROJECT / "dags", environ, _described_trigger)
        case Suite.GENERATED:
            plans = [plan for plan in recorded_plans() if not dag_ids or plan.dag_id in dag_ids]
            write_dag_files(scratch, plans)
            return Setting(scratch, {}, lambda dag: Trigger())
        case Suite.EXAMPLES:
            return Setting(scratch, {"AIRFLOW__CORE__LOAD_EXAMPLES": "True"}, _example_trigger)


def _described_trigger(dag: Dag) -> Trigger | None:
    """A written Dag that needs a conf or a logical date has them, as JSON, for its description."""
    if Dag.Tag(Tag.TRIGGERED) in dag.tags:
        return None
    return msgspec.json.decode(dag.description or "{}", type=Trigger)


def _example_trigger(dag: Dag) -> Trigger | None:
    # Airflow also loads other providers' examples, which are about outside services.
    in_suite = any(
        (folder / dag.relative_fileloc).exists() for folder in examples.example_folders()
    )
    if not in_suite or dag.dag_id in examples.LEFT_OUT:
        return None
    return Trigger(examples.CONF.get(dag.dag_id, {}), examples.LOGICAL_DATE)
