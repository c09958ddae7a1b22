"""A Dag's runs and deadlines, counted by the hour."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from dexaflow.model.states import RunState, RunType
from dexaflow.store.browse.filters import between, equal
from dexaflow.store.browse.functions import StartOfHour
from dexaflow.store.browse.listing import Listing
from dexaflow.store.tables.runs import deadline, run


class HourOfRuns(NamedTuple):
    hour: datetime
    state: RunState
    is_backfill: bool
    runs: int


class HourOfDeadlines(NamedTuple):
    hour: datetime
    missed: bool
    deadlines: int


_date = sa.func.coalesce(run.c.partition_date, run.c.logical_date)
_hour = StartOfHour(_date).label("hour")
_is_backfill = (run.c.run_type == RunType.BACKFILL).label("is_backfill")

HOURS = Listing(
    sa.select(_hour, run.c.state, _is_backfill, sa.func.count())
    .where(_date.is_not(None))
    .group_by("hour", run.c.state, "is_backfill"),
    lambda row: HourOfRuns(*row),
    key=[_hour],
    filters={
        "dag_id": equal(run.c.dag_id),
        **between("logical_date", run.c.logical_date),
        **between("partition_date", run.c.partition_date),
    },
)

_due_hour = StartOfHour(deadline.c.due_at).label("hour")

DEADLINE_HOURS = Listing(
    sa.select(_due_hour, deadline.c.missed, sa.func.count()).group_by("hour", deadline.c.missed),
    lambda row: HourOfDeadlines(*row),
    key=[_due_hour],
    filters={"dag_id": equal(deadline.c.dag_id), **between("deadline_time", deadline.c.due_at)},
)
