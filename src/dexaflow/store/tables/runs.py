from sqlalchemy import (
    CheckConstraint,
    ForeignKeyConstraint,
    Index,
    UniqueConstraint,
    column,
    text,
    true,
)

from dexaflow.model.run import (
    Callback,
    Deadline,
    InputRequest,
    Pool,
    Region,
    Run,
    TaskInstance,
    Trigger,
)
from dexaflow.store.tables.base import belongs_to, table_of
from dexaflow.store.tables.dags import dag, version

run = table_of(
    Run,
    "run",
    belongs_to(dag, "dag_id"),
    ForeignKeyConstraint(["version_id"], [version.c.id], deferrable=True, initially="DEFERRED"),
    UniqueConstraint("dag_id", "logical_date"),
    UniqueConstraint("id"),
    Index(None, "dag_id", "id"),
    Index(None, "dag_id", "run_after"),
    Index(None, "run_after"),
    Index(None, "dag_id", "partition_date"),
    Index(None, "state", "run_after"),
    Index(None, "state", "dag_id", "run_after"),
    Index(None, "version_id"),
    key=["dag_id", "run_id"],
)

region = table_of(
    Region,
    "region",
    belongs_to(run, "dag_id", "run_id"),
    Index(None, "dag_id", "run_id"),
    key=["id"],
)

UNSUCCESSFUL = text("task_instance.state <> 'success'")
"""Few tries of a long history are, so an index of them is small and cheap to keep."""

task_instance = table_of(
    TaskInstance,
    "task_instance",
    belongs_to(run, "dag_id", "run_id"),
    Index(None, "dag_id", "run_id"),
    Index(
        "task_instance_current_uq",
        *("dag_id", "run_id", "task_id", "iteration", "map_index"),
        unique=True,
        sqlite_where=column("is_current") == true(),
        postgresql_where=column("is_current") == true(),
    ),
    Index(None, "state", "id", sqlite_where=UNSUCCESSFUL, postgresql_where=UNSUCCESSFUL),
    CheckConstraint("iteration >= 0 AND map_index >= -1 AND try_number >= 0", name="place"),
    key=["id"],
)

trigger = table_of(
    Trigger, "trigger", belongs_to(task_instance, "try_id"), key=["try_id"], encrypted=["kwargs"]
)

callback = table_of(
    Callback,
    "callback",
    belongs_to(run, "dag_id", "run_id"),
    Index(None, "dag_id", "run_id"),
    Index(None, "state"),
    key=["id"],
)

deadline = table_of(
    Deadline,
    "deadline",
    belongs_to(run, "dag_id", "run_id"),
    Index(None, "dag_id", "run_id"),
    Index(None, "missed"),
    key=["id"],
)

input_request = table_of(
    InputRequest, "input_request", belongs_to(task_instance, "try_id"), key=["try_id"]
)

pool = table_of(Pool, "pool", CheckConstraint("slots >= -1", name="slots"), key=["name"])
