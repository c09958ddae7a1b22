from sqlalchemy import CheckConstraint, Index

from dexaflow.model.backfill import Backfill, BackfillItem
from dexaflow.store.tables.base import belongs_to, table_of
from dexaflow.store.tables.dags import dag

backfill = table_of(
    Backfill,
    "backfill",
    belongs_to(dag, "dag_id"),
    CheckConstraint("max_active_runs >= 1", name="max_active_runs"),
    Index(None, "dag_id"),
    key=["id"],
)

backfill_item = table_of(
    BackfillItem,
    "backfill_item",
    belongs_to(backfill, "backfill_id"),
    key=["backfill_id", "ordinal"],
)
