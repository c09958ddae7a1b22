"""Runs, with their deadlines."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, datetime, time, tzinfo
from functools import cache
from typing import Any, NamedTuple
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.ids import ids_numbered
from dexaflow.model.run import Deadline, Run, RunKey
from dexaflow.model.states import RunState
from dexaflow.store.browse.dags import asset_matches, bundle_version, of_versions, tagged
from dexaflow.store.browse.filters import (
    TEAMS,
    Column,
    Condition,
    Filter,
    among,
    between,
    equal,
    pattern,
    prefix,
    span,
    text,
    whether,
)
from dexaflow.store.browse.functions import Seconds
from dexaflow.store.browse.listing import Listing, columns, in_portions, records
from dexaflow.store.columns import SafeText
from dexaflow.store.tables.assets import asset, asset_event, consumed_event
from dexaflow.store.tables.dags import dag, version
from dexaflow.store.tables.runs import callback, deadline, run, task_instance
from dexaflow.store.transaction import Transaction, record_from

_duration = Seconds(run.c.start_date, run.c.end_date)
_updated_at = sa.func.coalesce(run.c.end_date, run.c.start_date, run.c.queued_at)
_span = span(run.c.start_date, run.c.end_date)
_conf = sa.type_coerce(run.c.conf, SafeText())


def of_runs(table: sa.Table, keys: Iterable[RunKey]) -> Condition:
    # Not a list of pairs, for which SQLite uses no index.
    run_ids = defaultdict(list)
    for dag_id, run_id in keys:
        run_ids[dag_id].append(run_id)
    each = ((table.c.dag_id == dag_id) & table.c.run_id.in_(ids) for dag_id, ids in run_ids.items())
    return sa.or_(sa.false(), *each)


def numbered(column: Column, numbers: Iterable[int]) -> Condition:
    return sa.or_(sa.false(), *(column.between(*ids_numbered(number)) for number in numbers))


def _conf_contains(term: str) -> Condition:
    # Airflow stores a space after each colon and comma, and people search for what they saw.
    compact = term.replace('": ', '":').replace(', "', ',"')
    return _conf.contains(term, autoescape=True) | _conf.contains(compact, autoescape=True)


def _consumed(term: str) -> Condition:
    events = sa.select(consumed_event.c.dag_id, consumed_event.c.run_id)
    events = events.select_from(consumed_event.join(asset_event).join(asset))
    return sa.tuple_(run.c.dag_id, run.c.run_id).in_(events.where(asset_matches(term)))


def _partition_day(at: time, compare: str) -> Filter:
    def condition(day: date, zone: tzinfo) -> Condition:
        # The calendar's first and last day do not fit in every zone.
        day = min(max(day, date(1, 1, 2)), date(9999, 12, 30))
        return run.c.partition_date.bool_op(compare)(datetime.combine(day, at, zone))

    return Filter(date, condition, using=("zone",))


RUNS = records(
    Run,
    key=[run.c.id],
    filters={
        "dag_id": equal(run.c.dag_id),
        "dag_ids": among(run.c.dag_id),
        **text("dag_id", run.c.dag_id),
        **text("run_id", run.c.run_id),
        "state": among(run.c.state),
        "run_type": among(run.c.run_type),
        **between("run_after", run.c.run_after),
        **between("logical_date", run.c.logical_date),
        **between("updated_at", _updated_at),
        **between("duration", _duration),
        **_span,
        # Airflow has no such filters, but airflowctl sends them.
        "start_date": _span["start_date_gte"],
        "end_date": _span["end_date_lte"],
        "conf_contains": Filter(str, _conf_contains),
        "dag_version": Filter(
            list[int], lambda numbers: of_versions(run.c.version_id, version.c.number.in_(numbers))
        ),
        "bundle_version": Filter(str, lambda v: of_versions(run.c.version_id, bundle_version == v)),
        **text("triggering_user_name", run.c.triggering_user_name),
        "triggering_user": pattern(run.c.triggering_user_name),
        "triggering_user_prefix": prefix(run.c.triggering_user_name),
        "partition_key": equal(run.c.partition_key),
        **text("partition_key", run.c.partition_key, alternatives=False),
        "zone": Filter(tzinfo),
        "partition_date_gte": _partition_day(time.min, ">="),
        "partition_date_lte": _partition_day(time.max, "<="),
        "consuming_asset_pattern": Filter(str, _consumed),
        **tagged(run.c.dag_id),
        **TEAMS,
    },
    orders={
        **columns(run, "id state dag_id run_id logical_date run_after start_date end_date"),
        "partition_date": run.c.partition_date,
        "dag_run_id": run.c.run_id,
        "updated_at": _updated_at,
        "duration": _duration,
        "conf": _conf,
    },
    has_cursor=True,
)


def by_number(tx: Transaction, numbers: Iterable[int]) -> list[Run]:
    return tx.all(Run, run.select().where(numbered(run.c.id, numbers)))


def in_partitions(
    tx: Transaction, dag_id: str, earliest: datetime | None, latest: datetime | None
) -> list[Run]:
    query = run.select().where(run.c.dag_id == dag_id, run.c.partition_date.is_not(None))
    if earliest:
        query = query.where(run.c.partition_date >= earliest)
    if latest:
        query = query.where(run.c.partition_date <= latest)
    return tx.all(Run, query.order_by(run.c.partition_date, run.c.run_id))


@cache
def _latest(dialect: str) -> sa.Executable:
    own = run.alias()
    ids = (
        sa.select(own.c.id)
        .where(own.c.dag_id == dag.c.dag_id)
        .order_by(own.c.run_after.desc(), own.c.id.desc())
        .limit(sa.bindparam("each"))
        .correlate(dag)
    )
    if dialect == "sqlite":
        source = dag.join(run, run.c.id.in_(ids))
    else:
        found = ids.lateral()
        source = dag.join(found, sa.true()).join(run, run.c.id == found.c.id)
    return run.select().select_from(source).where(dag.c.dag_id.in_(sa.bindparam("dag_ids")))


def latest(tx: Transaction, dag_ids: Collection[str], each: int) -> list[Run]:
    """Those of each Dag that were due last, the latest first."""
    runs = tx.all(Run, _latest(tx.dialect), {"dag_ids": list(dag_ids), "each": each})
    return sorted(runs, key=lambda run: (run.run_after, run.id), reverse=True)


_OTHER_VERSIONS = (
    sa.select(run.c.dag_id, run.c.run_id, task_instance.c.version_id)
    .join(task_instance)
    .where(run.c.id.in_(sa.bindparam("ids")), task_instance.c.version_id != run.c.version_id)
    .distinct()
)


def version_ids(tx: Transaction, runs: Collection[Run]) -> dict[RunKey, set[UUID]]:
    """Each run's version, and any others that its tries were made from."""
    found = {each.key: {each.version_id} for each in runs}
    for ids in in_portions([each.id for each in runs]):
        for dag_id, run_id, version_id in tx.read(_OTHER_VERSIONS, {"ids": ids}):
            found[RunKey(dag_id, run_id)].add(version_id)
    return found


def missed_deadlines(tx: Transaction, keys: Iterable[RunKey]) -> set[RunKey]:
    query = sa.select(deadline.c.dag_id, deadline.c.run_id, deadline.c.missed)
    return {
        RunKey(*key) for *key, missed in tx.read(query.where(of_runs(deadline, keys))) if missed
    }


class ListedDeadline(NamedTuple):
    deadline: Deadline
    version_id: UUID
    callback_state: RunState | None


def _listed_deadline(row: sa.Row[*tuple[Any, ...]]) -> ListedDeadline:
    return ListedDeadline(record_from(Deadline, row), row.version_id, row.state)


_callback = sa.select(callback.c.state).where(callback.c.id == deadline.c.id).scalar_subquery()
_changed_at = sa.case((deadline.c.missed, deadline.c.due_at), else_=deadline.c.created_at)
DEADLINES = Listing(
    sa.select(deadline, run.c.version_id, _callback.label("state")).join_from(deadline, run),
    _listed_deadline,
    key=[deadline.c.id],
    filters={
        "dag_id": equal(deadline.c.dag_id),
        "run_id": equal(deadline.c.run_id),
        "missed": whether(deadline.c.missed),
        **between("deadline_time", deadline.c.due_at),
        **between("last_updated_at", _changed_at),
        **TEAMS,
    },
    orders={
        **columns(deadline, "id created_at missed dag_id"),
        "deadline_time": deadline.c.due_at,
        "last_updated_at": _changed_at,
        "dag_run_id": deadline.c.run_id,
        "alert_name": deadline.c.name,
        "callback_state": _callback,
        "callback_type": (),
    },
    default_order=["deadline_time"],
)
