"""The audit log: what people did, and when tries started and ended.

Those two are read from the tries themselves, so that they cost a task no writes.
"""

from collections.abc import Mapping
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.ids import number_of
from dexaflow.model.states import TaskState
from dexaflow.store.browse.filters import TEAMS, Column, Filter, among, equal, text
from dexaflow.store.browse.instances import REGION, TRIES
from dexaflow.store.browse.listing import Listing, columns
from dexaflow.store.browse.runs import numbered
from dexaflow.store.columns import SafeText, UtcDateTime
from dexaflow.store.tables.access import audit_entry
from dexaflow.store.tables.dags import dag
from dexaflow.store.tables.runs import run, task_instance

RECENT_TRIES = 5000
"""How far back the events of tries go, unless a run or a try is named."""

_tries = task_instance.c


class Source(IntEnum):
    AUDIT = 0
    START = 1
    END = 2


class Event(NamedTuple):
    id: UUID
    source: int
    when: datetime
    event: str
    owner: str | None
    dag_id: str | None
    run_id: str | None
    task_id: str | None
    task_instance_id: UUID | None
    map_index: int | None
    try_number: int | None
    logical_date: datetime | None
    task_display_name: str | None
    extra: str | None

    @property
    def number(self) -> int:
        return number_of(self.id) * len(Source) + self.source


def _part(source: Source, **values: Any) -> sa.Select[*tuple[Any, ...]]:
    values["source"] = sa.literal_column(str(source.value), sa.Integer)
    return sa.select(*(values[name].label(name) for name in Event._fields))


def _of_people() -> sa.Select[*tuple[Any, ...]]:
    entry = audit_entry.c
    no_number, no_date = sa.cast(sa.null(), sa.BigInteger), sa.cast(sa.null(), UtcDateTime)
    return _part(
        Source.AUDIT,
        **columns(audit_entry, "id event owner dag_id run_id task_id extra"),
        when=entry.at,
        task_instance_id=entry.try_id,
        map_index=no_number,
        try_number=no_number,
        logical_date=no_date,
        task_display_name=entry.task_id,
    )


def _of_tries(source: Source, when: Column, event: Column) -> sa.Select[*tuple[Any, ...]]:
    owners = sa.select(dag.c.owners).where(dag.c.dag_id == _tries.dag_id)
    date = sa.select(run.c.logical_date).where(
        run.c.dag_id == _tries.dag_id, run.c.run_id == _tries.run_id
    )
    return _part(
        source,
        **columns(task_instance, "id dag_id run_id task_id map_index try_number"),
        when=when,
        event=sa.cast(event, SafeText),
        owner=owners.scalar_subquery(),
        task_instance_id=_tries.id,
        logical_date=date.scalar_subquery(),
        task_display_name=_tries.display_name,
        extra=_tries.state_reason if source is Source.END else sa.cast(sa.null(), SafeText),
    ).where(when.is_not(None), _tries.try_number > 0)


_OF_PEOPLE = _of_people()
_OF_TRIES = (
    _of_tries(Source.START, _tries.start_date, sa.literal(TaskState.RUNNING.value)),
    _of_tries(Source.END, _tries.end_date, _tries.state),
)


def events(scope: Mapping[str, Any], *, number: int | None = None) -> Listing[Event]:
    """`scope` has the values of the filters, by which the tries to read are chosen first."""
    people = _OF_PEOPLE
    place = {name: scope.get(name) for name in ("dag_id", "run_id", *REGION)}
    tries = sa.select(_tries.id).where(*TRIES.conditions(place))
    if number is not None:
        tries = tries.where(numbered(_tries.id, [number // len(Source)]))
        people = people.where(numbered(audit_entry.c.id, [number // len(Source)]))
    elif try_id := scope.get("task_instance_id"):
        tries = tries.where(_tries.id == try_id)
    elif not (scope.get("dag_id") and scope.get("run_id")):
        tries = tries.order_by(_tries.id.desc()).limit(RECENT_TRIES)
    tries = tries.correlate(None)
    if scope.get("region_id"):
        people = people.where(audit_entry.c.try_id.in_(tries))
    log = sa.union_all(people, *(part.where(_tries.id.in_(tries)) for part in _OF_TRIES)).subquery()
    return _listing(log)


def _listing(log: sa.Subquery) -> Listing[Event]:
    exact = "dag_id run_id task_id task_instance_id map_index try_number owner event"
    filters = {name: equal(column) for name, column in columns(log, exact).items()}
    for name, column in columns(log, "dag_id run_id task_id owner event").items():
        filters |= text(name, column)
    filters |= text("owner_display_name", log.c.owner) | TEAMS
    filters |= {name: Filter(each.shape) for name, each in REGION.items()}
    filters |= {
        "included_events": among(log.c.event),
        "excluded_events": Filter(list[str], log.c.event.not_in),
        "before": Filter(datetime, lambda moment: log.c.when < moment),
        "after": Filter(datetime, lambda moment: log.c.when > moment),
    }
    return Listing(
        sa.select(log),
        lambda row: Event._make(row[: len(log.c)]),
        key=[log.c.id, log.c.source],
        filters=filters,
        orders={
            **columns(log, "dag_id task_id run_id event logical_date owner extra"),
            **dict.fromkeys(("id", "event_log_id", "when", "dttm"), log.c.when),
            "owner_display_name": log.c.owner,
        },
        default_order=["when"],
        has_cursor=True,
    )


EVENTS = events({})
