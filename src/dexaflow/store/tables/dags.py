from sqlalchemy import Index, UniqueConstraint

from dexaflow.model.alerts import OwedAlert
from dexaflow.model.dag import Dag, DagTag, DagWarning, ImportFailure, Version
from dexaflow.store.tables.base import belongs_to, table_of

dag = table_of(Dag, "dag", key=["dag_id"])

version = table_of(
    Version,
    "version",
    belongs_to(dag, "dag_id"),
    UniqueConstraint("dag_id", "number"),
    key=["id"],
)

dag_tag = table_of(
    DagTag, "dag_tag", belongs_to(dag, "dag_id"), Index(None, "name"), key=["dag_id", "name"]
)

dag_warning = table_of(DagWarning, "dag_warning", belongs_to(dag, "dag_id"), key=["dag_id", "kind"])

owed_alert = table_of(OwedAlert, "owed_alert", belongs_to(dag, "dag_id"), key=["id"])

import_failure = table_of(ImportFailure, "import_failure", key=["project", "file"])
