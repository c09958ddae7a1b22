"""What a task can change, and the results that it can report."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from msgspec import Raw, Struct

from dexaflow.model.run import Person
from dexaflow.model.sdk.assets import AssetWrite
from dexaflow.model.states import TaskState


class _Write(Struct, frozen=True, tag=True, kw_only=True):
    pass


class XComWrite(_Write, frozen=True, kw_only=True):
    dag_id: str
    run_id: str
    task_id: str
    key: str
    map_index: int | None = None


class SetXCom(XComWrite, frozen=True):
    value: Raw
    dag_result: bool = False
    mapped_length: int | None = None


class DeleteXCom(XComWrite, frozen=True):
    pass


class SetRenderedFields(_Write, frozen=True):
    rendered_fields: dict[str, Any]


class SetRenderedMapIndex(_Write, frozen=True):
    rendered_map_index: str


class SkipDownstreamTasks(_Write, frozen=True):
    tasks: list[str | tuple[str, int]]


class PutVariable(_Write, frozen=True):
    key: str
    value: str | None
    description: str | None


class DeleteVariable(_Write, frozen=True):
    key: str


class SetTaskStateStore(_Write, frozen=True):
    ti_id: UUID
    key: str
    value: Any
    expires_at: datetime | None


class DeleteTaskStateStore(_Write, frozen=True):
    ti_id: UUID
    key: str


class ClearTaskStateStore(_Write, frozen=True):
    ti_id: UUID


class TriggerDagRun(_Write, frozen=True):
    dag_id: str
    run_id: str
    logical_date: datetime | None = None
    run_after: datetime | None = None
    conf: dict[str, Any] | None = None
    reset_dag_run: bool | None = False
    partition_key: str | None = None
    note: str | None = None


class UpdateDagRunNote(_Write, frozen=True):
    ti_id: UUID
    note: str | None


class CreateHITLDetailPayload(_Write, frozen=True):
    ti_id: UUID
    options: list[str]
    subject: str
    body: str | None = None
    defaults: list[str] | None = None
    multiple: bool | None = False
    params: dict[str, Any] | None = None
    assigned_users: list[Person] | None = None


class UpdateHITLDetail(_Write, frozen=True):
    ti_id: UUID
    chosen_options: list[str]
    params_input: dict[str, Any] | None = None


WriteRequest = (
    SetXCom
    | DeleteXCom
    | SetRenderedFields
    | SetRenderedMapIndex
    | SkipDownstreamTasks
    | PutVariable
    | DeleteVariable
    | SetTaskStateStore
    | DeleteTaskStateStore
    | ClearTaskStateStore
    | TriggerDagRun
    | UpdateDagRunNote
    | CreateHITLDetailPayload
    | UpdateHITLDetail
    | AssetWrite
)


class LoopDecision(Struct, frozen=True):
    stop: bool
    reason: str | None = None


class SucceedTask(_Write, frozen=True):
    end_date: datetime
    task_outlets: list[dict[str, Any]] | None = None
    outlet_events: list[dict[str, Any]] | None = None
    rendered_map_index: str | None = None
    loop_decision: LoopDecision | None = None


class EndTask(_Write, frozen=True, tag="TaskState"):
    """Failed for good, skipped or removed."""

    state: TaskState
    end_date: datetime | None = None
    rendered_map_index: str | None = None
    retry_reason: str | None = None
    loop_decision: LoopDecision | None = None


class RetryTask(_Write, frozen=True):
    end_date: datetime
    rendered_map_index: str | None = None
    retry_delay_seconds: float | None = None
    retry_reason: str | None = None


class RescheduleTask(_Write, frozen=True):
    reschedule_date: datetime
    end_date: datetime


class DeferTask(_Write, frozen=True):
    classpath: str
    next_method: str
    trigger_kwargs: dict[str, Any] | None = None
    trigger_timeout: timedelta | None = None
    next_kwargs: dict[str, Any] | None = None
    rendered_map_index: str | None = None


class AwaitInputTask(_Write, frozen=True):
    next_method: str
    timeout: timedelta | None = None
    next_kwargs: dict[str, Any] | None = None
    rendered_map_index: str | None = None


Result = SucceedTask | EndTask | RetryTask | RescheduleTask | DeferTask | AwaitInputTask
