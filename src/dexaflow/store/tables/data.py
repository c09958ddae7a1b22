from dexaflow.model.data import Connection, RenderedFields, TaskStateEntry, Variable, XCom
from dexaflow.store.tables.base import belongs_to, table_of
from dexaflow.store.tables.runs import run, task_instance

xcom = table_of(XCom, "xcom", belongs_to(task_instance, "try_id"), key=["try_id", "key"])

rendered_fields = table_of(
    RenderedFields, "rendered_fields", belongs_to(task_instance, "try_id"), key=["try_id"]
)

task_state_entry = table_of(
    TaskStateEntry,
    "task_state_entry",
    belongs_to(run, "dag_id", "run_id"),
    key=["dag_id", "run_id", "task_id", "iteration", "map_index", "key"],
)

variable = table_of(Variable, "variable", key=["key"], encrypted=["value"])

connection = table_of(Connection, "connection", key=["conn_id"], encrypted=["password", "extra"])
