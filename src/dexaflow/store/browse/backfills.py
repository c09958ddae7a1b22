"""Backfills, and the dates of each."""

from collections import Counter
from typing import NamedTuple

import sqlalchemy as sa

from dexaflow.model.backfill import Backfill, BackfillItem
from dexaflow.model.states import RunState
from dexaflow.store.browse.filters import between, equal, whether
from dexaflow.store.browse.functions import Seconds
from dexaflow.store.browse.listing import Listing, columns
from dexaflow.store.tables.backfills import backfill, backfill_item
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.runs import run
from dexaflow.store.transaction import Transaction, record_from


class ListedBackfill(NamedTuple):
    backfill: Backfill
    dag_display_name: str


class ListedItem(NamedTuple):
    item: BackfillItem
    run_state: RunState | None


BACKFILLS = Listing(
    sa.select(backfill, dag.c.display_name).join(dag),
    lambda row: ListedBackfill(record_from(Backfill, row), row[-1]),
    key=[backfill.c.id],
    filters={
        **between("from_date", backfill.c.from_date),
        **between("to_date", backfill.c.to_date),
        **between("created_at", backfill.c.created_at),
        **between("completed_at", backfill.c.completed_at),
        **between("max_active_runs", backfill.c.max_active_runs),
        **between("duration", Seconds(backfill.c.created_at, backfill.c.completed_at)),
        "id": equal(backfill.c.id),
        "dag_id": equal(backfill.c.dag_id),
        "reprocess_behavior": equal(backfill.c.reprocess),
        "active": whether(backfill.c.completed_at.is_(None)),
    },
    orders=columns(backfill, "id"),
)

_items_with_runs = backfill_item.join(backfill).outerjoin(
    run, (run.c.dag_id == backfill.c.dag_id) & (run.c.run_id == backfill_item.c.run_id)
)

ITEMS = Listing(
    sa.select(backfill_item, run.c.state).select_from(_items_with_runs),
    lambda row: ListedItem(record_from(BackfillItem, row), row[-1]),
    key=[backfill_item.c.ordinal],
    filters={"backfill_id": equal(backfill_item.c.backfill_id)},
    orders={"id": backfill_item.c.ordinal, "sort_ordinal": backfill_item.c.ordinal},
)


def progress(tx: Transaction, backfill_id: int) -> dict[str, int]:
    """How many of its dates are in each state: a run's, `skipped`, `waiting` or `removed`."""
    facts = run.c.state, backfill_item.c.skip_reason.is_not(None), backfill_item.c.run_id.is_(None)
    query = sa.select(*facts, sa.func.count()).select_from(_items_with_runs)
    query = query.where(backfill_item.c.backfill_id == backfill_id).group_by(*facts)
    dates: Counter[str] = Counter()
    for state, is_skipped, has_had_no_run, count in tx.read(query):
        without_run = "skipped" if is_skipped else "waiting" if has_had_no_run else "removed"
        dates[state or without_run] += count
    return dict(dates)
