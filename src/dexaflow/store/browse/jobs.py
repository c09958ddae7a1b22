"""What is running now. It is not stored, and passes through SQL to be filtered like any list."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.types import TypeEngine

from dexaflow.store.browse.filters import TEAMS, equal, span, whether
from dexaflow.store.browse.listing import Listing, columns
from dexaflow.store.columns import SafeText, UtcDateTime


class ListedJob(NamedTuple):
    id: int
    job_type: str
    hostname: str
    latest_heartbeat: datetime
    start_date: datetime | None = None
    end_date: datetime | None = None
    state: str = "running"
    dag_id: str | None = None
    executor_class: str | None = None
    unixname: str | None = None


_TYPES: dict[str, TypeEngine[Any]] = {
    **dict.fromkeys(ListedJob._fields, SafeText()),
    **dict.fromkeys(("latest_heartbeat", "start_date", "end_date"), UtcDateTime()),
    "id": sa.Integer(),
}


def listing_of(jobs: Sequence[ListedJob]) -> Listing[ListedJob]:
    job = sa.union_all(*map(_row, jobs)).subquery()
    named = columns(job, "dag_id job_type hostname executor_class")
    return Listing(
        sa.select(job),
        ListedJob._make,
        key=[job.c.id],
        filters={
            **{name: equal(column) for name, column in named.items()},
            **span(job.c.start_date, job.c.end_date),
            **TEAMS,
            "job_state": equal(job.c.state),
            "is_alive": whether(job.c.end_date.is_(None)),
        },
        orders=dict(job.c.items()),
    )


def _row(job: ListedJob) -> sa.Select[*tuple[Any, ...]]:
    cells = job._asdict().items()
    return sa.select(*(sa.literal(value, _TYPES[name]).label(name) for name, value in cells))
