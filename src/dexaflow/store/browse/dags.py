"""Dags, and what belongs to their files: versions, tags, warnings and import errors."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, NamedTuple
from uuid import UUID

import sqlalchemy as sa
from annotated_types import Interval

from dexaflow.model.assets import AssetKey
from dexaflow.model.dag import Dag, DagWarning, ImportFailure, Version
from dexaflow.model.lineage import AssetRole
from dexaflow.model.states import UNFINISHED_RUN_STATES, RunState, SchedulingState, TaskState
from dexaflow.store.browse.filters import (
    TEAMS,
    Column,
    Condition,
    Filter,
    Filters,
    among,
    contains,
    equal,
    json_field,
    prefix,
    span,
    starts_with,
    text,
    whether,
)
from dexaflow.store.browse.listing import Listing, columns, records
from dexaflow.store.tables.access import favorite
from dexaflow.store.tables.assets import asset, asset_use
from dexaflow.store.tables.dags import dag, dag_tag, dag_warning, import_failure, version
from dexaflow.store.tables.runs import input_request, run, task_instance
from dexaflow.store.transaction import Transaction, record_from

_UNSCHEDULED = ("NullTimetable", "PartitionedAtRuntime")
_CENTURY_IN_HOURS = 878_400


class ListedDag(NamedTuple):
    dag: Dag
    has_import_errors: bool
    has_unfinished_runs: bool


bundle_version = json_field(version.c.origin, "bundle")


def tagged(dag_id: Column) -> Filters:
    def condition(tags: list[str], mode: str | None) -> Condition:
        dags = sa.select(dag_tag.c.dag_id).where(dag_tag.c.name.in_(tags))
        if mode == "all":
            dags = dags.group_by(dag_tag.c.dag_id).having(sa.func.count() == len(set(tags)))
        return dag_id.in_(dags)

    return {
        "tags": Filter(list[str], condition, using=("tags_match_mode",)),
        "tags_match_mode": Filter(Literal["any", "all"]),
    }


def of_versions(version_id: Column, condition: Condition) -> Condition:
    return version_id.in_(sa.select(version.c.id).where(condition))


def asset_matches(term: str) -> Condition:
    return contains(asset.c.name, term) | contains(asset.c.uri, term)


def _last_run(column: Column) -> Column:
    last = sa.select(column).where(run.c.dag_id == dag.c.dag_id).order_by(run.c.id.desc())
    return last.limit(1).scalar_subquery()


def _has_run(*conditions: Condition) -> Condition:
    return sa.exists().where(run.c.dag_id == dag.c.dag_id, *conditions)


def _ran(states: list[RunState], within_hours: int | None) -> Condition:
    since = within_hours and datetime.now(UTC) - timedelta(hours=within_hours)
    return _has_run(run.c.state.in_(states), run.c.run_after >= since if since else sa.true())


def _is_favorite(wanted: bool, username: str) -> Condition:
    chosen = dag.c.dag_id.in_(sa.select(favorite.c.dag_id).where(favorite.c.username == username))
    return chosen if wanted else ~chosen


_scheduled_on_assets = sa.select(asset_use.c.dag_id).where(asset_use.c.role == AssetRole.SCHEDULE)
_waiting_for_people = sa.select(task_instance.c.dag_id).where(
    task_instance.c.id.in_(
        sa.select(input_request.c.try_id).where(input_request.c.responded_at.is_(None))
    ),
    task_instance.c.is_current,
    task_instance.c.state.in_([TaskState.DEFERRED, TaskState.AWAITING_INPUT]),
)
_has_import_errors = sa.exists().where(
    import_failure.c.project == dag.c.project, import_failure.c.file == dag.c.file
)
_FILTERS: Filters = {
    "dag_ids": among(dag.c.dag_id),
    **text("dag_id", dag.c.dag_id),
    **text("dag_display_name", dag.c.display_name),
    **tagged(dag.c.dag_id),
    **TEAMS,
    "owners": Filter(list[str], lambda names: sa.or_(*(contains(dag.c.owners, n) for n in names))),
    "exclude_stale": Filter(bool, lambda yes: ~dag.c.is_stale if yes else sa.true(), default=True),
    "paused": whether(dag.c.scheduling_state == SchedulingState.PAUSED),
    "scheduling_state": equal(dag.c.scheduling_state),
    "has_import_errors": whether(_has_import_errors),
    "is_scheduled": whether(dag.c.timetable_type.not_in(_UNSCHEDULED)),
    "timetable_type": among(dag.c.timetable_type),
    "bundle_name": equal(dag.c.project),
    "bundle_version": Filter(str, lambda v: of_versions(dag.c.version_id, bundle_version == v)),
    "relative_fileloc_prefix": Filter(str, lambda p: starts_with(dag.c.file, p.rstrip("/") + "/")),
    "user": Filter(str),
    "is_favorite": Filter(bool, _is_favorite, using=("user",)),
    "has_asset_schedule": whether(dag.c.dag_id.in_(_scheduled_on_assets)),
    "asset_dependency": Filter(
        str,
        lambda term: dag.c.dag_id.in_(_scheduled_on_assets.join(asset).where(asset_matches(term))),
    ),
    "has_pending_actions": whether(dag.c.dag_id.in_(_waiting_for_people)),
    "last_dag_run_state": equal(_last_run(run.c.state)),
}


def _dags(filters: Filters) -> Listing[ListedDag]:
    unfinished = _has_run(run.c.state.in_(UNFINISHED_RUN_STATES))
    return Listing(
        sa.select(dag, _has_import_errors.label("broken"), unfinished.label("busy")),
        lambda row: ListedDag(record_from(Dag, row), row.broken, row.busy),
        key=[dag.c.dag_id],
        filters=_FILTERS | filters,
        orders={
            "dag_id": dag.c.dag_id,
            "dag_display_name": dag.c.display_name,
            "next_dagrun": dag.c.next_logical_date,
            "last_run_state": _last_run(run.c.state),
            "last_run_start_date": _last_run(run.c.start_date),
            "last_run_run_after": _last_run(run.c.run_after),
        },
    )


# `dag_run_state` is about the last run in the public API, and about any run in the UI's.
DAGS = _dags(
    {
        "dag_run_state": among(_last_run(run.c.state)),
        **{
            f"dag_run_{name}": bound
            for name, bound in span(_last_run(run.c.start_date), _last_run(run.c.end_date)).items()
        },
    }
)
UI_DAGS = _dags(
    {
        "dag_run_state": Filter(list[RunState], _ran, using=("dag_run_state_within_hours",)),
        "dag_run_state_within_hours": Filter(Annotated[int, Interval(gt=0, le=_CENTURY_IN_HOURS)]),
    }
)

VERSIONS = records(
    Version,
    filters={
        "ids": among(version.c.id),
        "dag_id": equal(version.c.dag_id),
        "version_number": equal(version.c.number),
        "bundle_name": equal(json_field(version.c.origin, "project")),
        "bundle_version": equal(bundle_version),
    },
    orders={
        "id": version.c.id,
        "version_number": version.c.number,
        "bundle_name": json_field(version.c.origin, "project"),
        "bundle_version": bundle_version,
    },
)


def _distinct(column: Column, source: sa.FromClause, filters: Filters) -> Listing[str]:
    select = sa.select(column).select_from(source).where(~dag.c.is_stale, column != "")
    return Listing(select.group_by(column), lambda row: row[0], [column], filters, {"name": column})


TAGS = _distinct(dag_tag.c.name, dag_tag.join(dag), text("tag_name", dag_tag.c.name))
TIMETABLE_TYPES = _distinct(
    dag.c.timetable_type, dag, {"timetable_type_prefix_pattern": prefix(dag.c.timetable_type)}
)

WARNINGS = records(
    DagWarning,
    filters={"dag_id": equal(dag_warning.c.dag_id), "warning_type": equal(dag_warning.c.kind)},
    orders=columns(dag_warning, "dag_id message")
    | {"warning_type": dag_warning.c.kind, "timestamp": dag_warning.c.at},
)

_filename = import_failure.c.project + "/" + import_failure.c.file
IMPORT_FAILURES = records(
    ImportFailure,
    filters={
        "id": equal(import_failure.c.id),
        **text("filename", _filename),
        "filename": Filter(str, lambda name: (_filename == name) | (import_failure.c.file == name)),
        "bundle_name": equal(import_failure.c.project),
    },
    orders={
        **dict.fromkeys(("id", "import_error_id"), import_failure.c.id),
        **dict.fromkeys(("filename", "source_reference"), _filename),
        "timestamp": import_failure.c.at,
        "bundle_name": import_failure.c.project,
        "stacktrace": import_failure.c.message,
    },
    default_order=["id"],
)

_NAMES = sa.select(dag.c.dag_id, dag.c.display_name).where(
    dag.c.dag_id.in_(sa.bindparam("ids", expanding=True))
)
_VERSION_ID = sa.select(version.c.id).where(
    version.c.dag_id == sa.bindparam("dag_id"), version.c.number == sa.bindparam("number")
)


def display_names(tx: Transaction, dag_ids: Collection[Any]) -> dict[str, str]:
    return {row.dag_id: row.display_name for row in tx.read(_NAMES, {"ids": list(dag_ids)})}


def version_id(tx: Transaction, dag_id: str, number: int) -> UUID | None:
    return tx.read(_VERSION_ID, {"dag_id": dag_id, "number": number}).scalar()


def favorites(tx: Transaction, username: str) -> set[str]:
    query = sa.select(favorite.c.dag_id).where(favorite.c.username == username)
    return set(tx.read(query).scalars())


def scheduling_assets(tx: Transaction, dag_ids: Collection[str]) -> dict[AssetKey, int]:
    """The ids of the assets that these Dags are scheduled on."""
    query = _scheduled_on_assets.join(asset).where(asset_use.c.dag_id.in_(dag_ids))
    rows = tx.read(query.add_columns(asset.c.name, asset.c.uri, asset.c.id))
    return {AssetKey(row.name, row.uri): row.id for row in rows}
