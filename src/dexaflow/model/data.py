"""The records that tasks and people read and write, and that the engine never looks at."""

from datetime import datetime
from typing import Any
from uuid import UUID

from msgspec import Struct

RETURN_KEY = "return_value"
BRANCH_KEY = "skipmixin_key"
"""Under which a branching task records its choice."""
LONGEST_KEY = 512
"""Of an XCom, a Variable or an entry of a state store. PostgreSQL cannot index a long one."""


class XCom(Struct, kw_only=True):
    try_id: UUID
    key: str
    value: bytes
    """MessagePack, exactly as the task sent it."""
    is_dag_result: bool = False
    at: datetime


class RenderedFields(Struct, kw_only=True):
    try_id: UUID
    fields: dict[str, Any]


class TaskStateEntry(Struct, kw_only=True):
    """An entry of the task state store, which a task instance keeps across its tries."""

    dag_id: str
    run_id: str
    task_id: str
    iteration: int
    map_index: int
    key: str
    value: Any
    updated_at: datetime
    expires_at: datetime | None = None


class Variable(Struct, kw_only=True):
    key: str
    value: str | None
    description: str | None = None


class Connection(Struct, kw_only=True):
    conn_id: str
    conn_type: str
    description: str | None = None
    host: str | None = None
    schema: str | None = None
    login: str | None = None
    password: str | None = None
    port: int | None = None
    extra: str | None = None
