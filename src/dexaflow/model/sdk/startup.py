"""The first message that a task's process gets."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Struct, field

from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.states import RunState, RunType


class DagRunResult(Struct, frozen=True, kw_only=True):
    """A run, as a task sees it."""

    dag_id: str
    run_id: str
    state: RunState
    run_type: RunType
    logical_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    run_after: datetime
    start_date: datetime | None
    end_date: datetime | None
    clear_number: int
    conf: dict[str, Any]
    triggering_user_name: str | None
    partition_key: str | None
    partition_date: datetime | None
    note: str | None
    consumed_asset_events: list[dict[str, Any]] = field(default_factory=list)

    @staticmethod
    def of(run: Run) -> "DagRunResult":
        return DagRunResult(**{name: getattr(run, name) for name in _RUN_FIELDS})


_RUN_FIELDS = [name for name in DagRunResult.__struct_fields__ if name in Run.__struct_fields__]


class TryIdentity(Struct, frozen=True, kw_only=True):
    id: UUID
    dag_id: str
    run_id: str
    task_id: str
    try_number: int
    dag_version_id: UUID
    map_index: int
    region_id: UUID | None
    region_index: int | None
    queue: str

    @staticmethod
    def of(instance: TaskInstance) -> "TryIdentity":
        return TryIdentity(
            id=instance.id,
            dag_id=instance.dag_id,
            run_id=instance.run_id,
            task_id=instance.task_id,
            try_number=instance.try_number,
            dag_version_id=instance.version_id,
            map_index=instance.map_index,
            region_id=instance.region_id,
            region_index=instance.region_index if instance.region_id else None,
            queue=instance.queue,
        )


class LoopContext(Struct, frozen=True, kw_only=True):
    node_id: str
    index: int
    max_iterations: int
    terminal_task_id: str
    terminal_is_mapped: bool
    region_id: UUID
    trajectory: int
    forked_from_region_id: UUID | None = None
    resumes_from_index: int | None = None


class TryContext(Struct, frozen=True, kw_only=True, omit_defaults=True):
    dag_run: DagRunResult
    max_tries: int
    should_retry: bool = False
    loop: LoopContext | None = None
    expanded_ti_count: int | None = None
    task_reschedule_count: int = 0
    first_task_reschedule_start_date: datetime | None = None
    next_method: str | None = None
    next_kwargs: dict[str, Any] | None = None
    xcom_keys_to_clear: list[str] | None = None
    start_date: datetime | None = None


class BundleInfo(Struct, frozen=True):
    name: str
    version: str | None = None


class StartupDetails(Struct, frozen=True, tag=True, kw_only=True):
    ti: TryIdentity
    ti_context: TryContext
    dag_rel_path: str
    bundle_info: BundleInfo
    start_date: datetime
    sentry_integration: str = ""
