"""One task, run or rendered on this machine, of which nothing is recorded."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from dexaflow.model.data import Connection, Variable


class PastXCom(Struct, frozen=True):
    task_id: str
    map_index: int
    key: str
    value: Any
    """As the SDK serialised it."""


class RunContext(Struct, frozen=True, kw_only=True):
    """The run that a task takes itself to be in. The names are those of the REST API."""

    dag_run_id: str | None = None
    conf: dict[str, Any] | None = None
    logical_date: datetime | None = None
    run_after: datetime | None = None
    data_interval_start: datetime | None = None
    data_interval_end: datetime | None = None
    partition_key: str | None = None
    run_type: str = "manual"
    xcoms: tuple[PastXCom, ...] = ()


class TaskTest(Struct, frozen=True, kw_only=True):
    dag_id: str
    task_id: str
    run: RunContext
    only_render: bool = False
    debug: bool = False
    results_file: str | None = None
    """Where to write, as JSON, how each task instance ended."""
    variables: tuple[Variable, ...] = ()
    connections: tuple[Connection, ...] = ()
