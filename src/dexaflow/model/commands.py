"""What people and tasks tell the engine to do.

A command that the engine refuses raises a `UserError`, and has changed nothing.
"""

from datetime import datetime
from typing import Any

from msgspec import UNSET, UnsetType, field

from dexaflow.model.dag import Dag, Origin
from dexaflow.model.events import Event
from dexaflow.model.run import Pool, Run, RunKey
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import RunState, RunType, SchedulingState, TriggeredBy
from dexaflow.model.timetable import DataInterval


class RegisterDag(Event[Dag], frozen=True, kw_only=True):
    """Make this the Dag's current version. The same digest again makes no new version."""

    spec: DagSpec
    digest: str
    origin: Origin
    source: str = ""
    parse_duration: float = 0
    state_if_new: SchedulingState | None = None
    """By default a Dag starts paused if it has a schedule, unless its file says otherwise."""


class RetireDag(Event[None], frozen=True):
    """Its file is gone or broken: no new runs, until it is registered again."""

    dag_id: str


class DeleteDag(Event[None], frozen=True):
    """Forget the Dag and all of its history."""

    dag_id: str


class SetSchedulingState(Event[Dag], frozen=True):
    dag_id: str
    state: SchedulingState


class TriggerRun(Event[Run], frozen=True, kw_only=True):
    dag_id: str
    triggered_by: TriggeredBy
    run_type: RunType = RunType.MANUAL
    run_id: str | None = None
    logical_date: datetime | None = None
    run_after: datetime | None = None
    data_interval: DataInterval | None = None
    partition_key: str | None = None
    conf: dict[str, Any] = field(default_factory=dict)
    note: str | None = None
    user: str | None = None


class MarkRun(Event[Run], frozen=True):
    """End a run as `success` or `failed`, and stop what it has running."""

    run: RunKey
    state: RunState


class ClearRun(Event[Run], frozen=True):
    run: RunKey
    only_failed: bool = False
    run_on_latest_version: bool | UnsetType = UNSET


class DeleteRun(Event[None], frozen=True):
    run: RunKey


class SetRunNote(Event[Run], frozen=True):
    run: RunKey
    note: str | None


class SetPool(Event[Pool], frozen=True):
    pool: Pool


class DeletePool(Event[None], frozen=True):
    name: str
