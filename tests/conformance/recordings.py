"""What real Airflow did with each Dag, as `python -m scripts.oracle record` wrote it down.

for recording in load(Suite.WRITTEN).values():
    state, outcomes = ...  # run recording.dag_id with its conf and logical date
    recording.assert_matches(state, outcomes)
"""

import json
from collections.abc import Iterable, Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

import msgspec

from tests.conformance.outcomes import ALL_FIELDS, InstanceKey, Outcome, differences

# A plain Airflow repo, with `dags/` and `plugins/`.
PROJECT = Path(__file__).parent

# What the written Dags expect to find in the environment.
ENVIRON = {
    "AIRFLOW_VAR_GREETING": "hello",
    "AIRFLOW_VAR_LIMITS": '{"rows": 3, "regions": ["north", "south"]}',
    "AIRFLOW_CONN_WAREHOUSE": "postgres://loader:p%40ss-word@db.invalid:5433/sales?sslmode=require",
    "AIRFLOW_CONN_SHOP": '{"conn_type": "http", "host": "shop.invalid", "extra": {"page": 50}}',
    "AIRFLOW_CONN_FILES": '{"conn_type": "fs"}',
}


class Suite(StrEnum):
    WRITTEN = "written"
    GENERATED = "generated"
    EXAMPLES = "examples"

    @property
    def path(self) -> Path:
        return PROJECT / "recordings" / f"{self}.json"


class Tag(StrEnum):
    """The Dag tags that tell a harness what a Dag needs."""

    PROCESSES = "needs_processes"
    """It kills its process or looks at isolation, so `dag.test()` cannot run it."""
    OTHER_DAG = "needs_other_dag"
    """It triggers or watches a Dag of the same file, which must be loaded and unpaused."""
    PACKAGE_INDEX = "needs_package_index"
    """It installs packages into a virtual environment."""
    TRIGGERED = "triggered_by_other_dag"
    """It is that other Dag, and has no recording of its own."""


class Recording(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    dag_id: str
    file: str | None = None
    """Relative to the folder of Dags. A generated Dag has none."""
    tags: list[str] = []
    conf: dict[str, Any] = {}
    logical_date: str | None = None
    state: str
    tasks: dict[str, Outcome]

    @property
    def outcomes(self) -> dict[InstanceKey, Outcome]:
        return {InstanceKey.parse(name): outcome for name, outcome in self.tasks.items()}

    def assert_matches(
        self,
        state: str,
        outcomes: Mapping[InstanceKey, Outcome],
        fields: Iterable[str] = ALL_FIELDS,
    ) -> None:
        """Fail, listing every difference, unless a run ended as this one did."""
        lines = differences(self.outcomes, outcomes, tuple(fields))
        if state != self.state:
            lines.insert(0, f"the run is {state}; on Airflow {self.state}")
        if lines:
            raise AssertionError("\n  ".join([f"{self.dag_id} differs from Airflow:", *lines]))


def load(suite: Suite) -> dict[str, Recording]:
    """The suite's recordings, by Dag id."""
    recordings = msgspec.json.decode(suite.path.read_bytes(), type=list[Recording])
    return {recording.dag_id: recording for recording in recordings}


def save(suite: Suite, recordings: Iterable[Recording]) -> None:
    ordered = sorted(recordings, key=lambda recording: (recording.file or "", recording.dag_id))
    suite.path.write_text("[\n" + ",\n".join(map(_as_text, ordered)) + "\n]\n", encoding="utf-8")


def _as_text(recording: Recording) -> str:
    """JSON with a line for each task instance, so that a diff shows just what changed."""
    heading = msgspec.to_builtins(recording)
    tasks = heading.pop("tasks")
    lines = ",\n".join(f"  {_json(name)}: {_json(outcome)}" for name, outcome in tasks.items())
    return f'{_json(heading).removesuffix("}")}, "tasks": {{\n{lines}\n}}}}'


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
