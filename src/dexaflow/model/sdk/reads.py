"""What a task can ask. The store answers, and the engine never hears of it."""

from datetime import datetime
from uuid import UUID

from msgspec import Struct

from dexaflow.model.sdk.assets import AssetRead


class _Read(Struct, frozen=True, tag=True, kw_only=True):
    pass


class XComRead(_Read, frozen=True, kw_only=True):
    dag_id: str
    run_id: str
    task_id: str
    key: str
    previous_iteration: bool = False
    include_prior_dates: bool = False


class GetXCom(XComRead, frozen=True):
    map_index: int | None = None


class GetXComCount(XComRead, frozen=True):
    pass


class GetXComSequenceItem(XComRead, frozen=True):
    offset: int


class GetXComSequenceSlice(XComRead, frozen=True):
    start: int | None
    stop: int | None
    step: int | None


class GetXComListItem(XComRead, frozen=True):
    """Ours, for a mapped task. Its `XComResult` has `[length, item]`, or None for no list."""

    index: int
    """It wraps around, since the length is not yet known."""


class GetVariable(_Read, frozen=True):
    key: str


class GetVariableKeys(_Read, frozen=True):
    prefix: str | None = None
    limit: int = 1000
    offset: int = 0


class GetConnection(_Read, frozen=True):
    conn_id: str


class GetTaskStateStore(_Read, frozen=True):
    ti_id: UUID
    key: str


class GetDag(_Read, frozen=True):
    dag_id: str


class GetDagRun(_Read, frozen=True):
    dag_id: str
    run_id: str


class GetDagRunState(_Read, frozen=True):
    dag_id: str
    run_id: str


class GetPreviousDagRun(_Read, frozen=True):
    dag_id: str
    logical_date: datetime
    state: str | None = None


class GetPrevSuccessfulDagRun(_Read, frozen=True):
    ti_id: UUID


class GetDRCount(_Read, frozen=True):
    dag_id: str
    logical_dates: list[datetime] | None = None
    run_ids: list[str] | None = None
    states: list[str] | None = None


class InstancesRead(_Read, frozen=True):
    dag_id: str
    map_index: int | None = None
    task_ids: list[str] | None = None
    task_group_id: str | None = None
    logical_dates: list[datetime] | None = None
    run_ids: list[str] | None = None


class GetTICount(InstancesRead, frozen=True):
    states: list[str] | None = None


class GetTaskStates(InstancesRead, frozen=True):
    pass


class GetPreviousTI(_Read, frozen=True):
    dag_id: str
    task_id: str
    logical_date: datetime | None = None
    map_index: int = -1
    state: str | None = None


class GetTaskBreadcrumbs(_Read, frozen=True):
    dag_id: str
    run_id: str


class GetTaskRescheduleStartDate(_Read, frozen=True):
    ti_id: UUID
    try_number: int = 1


class GetHITLDetailResponse(_Read, frozen=True):
    ti_id: UUID


ReadRequest = (
    GetXCom
    | GetXComCount
    | GetXComSequenceItem
    | GetXComSequenceSlice
    | GetXComListItem
    | GetVariable
    | GetVariableKeys
    | GetConnection
    | GetTaskStateStore
    | GetDag
    | GetDagRun
    | GetDagRunState
    | GetPreviousDagRun
    | GetPrevSuccessfulDagRun
    | GetDRCount
    | GetTICount
    | GetTaskStates
    | GetPreviousTI
    | GetTaskBreadcrumbs
    | GetTaskRescheduleStartDate
    | GetHITLDetailResponse
    | AssetRead
)
