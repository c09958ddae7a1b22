"""The records of Dags and their versions."""

from datetime import datetime
from uuid import UUID

from msgspec import Struct

from dexaflow.model.spec import DagSpec
from dexaflow.model.states import SchedulingState
from dexaflow.model.timetable import RunInfo


class Origin(Struct, frozen=True, kw_only=True):
    """Where a Dag's code lies."""

    project: str
    file: str
    """Relative to the project's Dags folder."""
    bundle: str | None = None
    """The digest of a deployed bundle. Without one, the code runs where it lies."""

    @property
    def codebase(self) -> str:
        """The key of the `Codebase` that runs it."""
        return self.bundle or self.project


class Version(Struct, kw_only=True):
    id: UUID
    dag_id: str
    number: int
    digest: str
    created_at: datetime
    origin: Origin
    spec: DagSpec
    source: str


class Dag(Struct, kw_only=True):
    """What outlasts versions, and what the Dag list filters and sorts by."""

    dag_id: str
    version_id: UUID
    project: str
    file: str
    scheduling_state: SchedulingState = SchedulingState.ACTIVE
    is_stale: bool = False
    """Its file is gone, or does not import. The history stays."""
    last_parsed_at: datetime
    last_parse_duration: float = 0

    display_name: str
    owners: str = ""
    timetable_type: str = ""
    next_logical_date: datetime | None = None
    next_interval_start: datetime | None = None
    next_interval_end: datetime | None = None
    next_run_after: datetime | None = None
    last_scheduled: RunInfo | None = None
    """How far its schedule has got. It outlasts that run, so that no date is run twice."""

    @property
    def is_active(self) -> bool:
        """Whether its schedule may make runs."""
        return self.scheduling_state is SchedulingState.ACTIVE and not self.is_stale

    @property
    def is_paused(self) -> bool:
        return self.scheduling_state is SchedulingState.PAUSED


class DagTag(Struct, frozen=True):
    dag_id: str
    name: str


class ImportFailure(Struct, kw_only=True):
    """Why a file, or a whole project, does not load."""

    id: int
    project: str
    file: str
    message: str
    line: int | None = None
    at: datetime


class DagWarning(Struct, kw_only=True):
    dag_id: str
    kind: str
    message: str
    at: datetime
