"""Projects and their files. They have no tables, and are known by their Dags and import errors."""

from datetime import datetime
from typing import NamedTuple

import sqlalchemy as sa

from dexaflow.store.browse.dags import bundle_version
from dexaflow.store.browse.filters import equal
from dexaflow.store.browse.listing import Listing
from dexaflow.store.tables.dags import dag, import_failure, version


class ListedFile(NamedTuple):
    project: str
    file: str
    dags: int
    failures: int
    parsed_at: datetime | None
    parse_duration: float | None


class ListedProject(NamedTuple):
    name: str
    dags: int
    failures: int
    parsed_at: datetime | None
    bundle: str | None


_found = sa.union_all(
    sa.select(
        *(dag.c.project, dag.c.file, dag.c.last_parsed_at, dag.c.last_parse_duration),
        sa.case((~dag.c.is_stale, dag.c.version_id)).label("version_id"),
        sa.cast(sa.null(), import_failure.c.id.type).label("failure_id"),
    ),
    sa.select(
        *(import_failure.c.project, import_failure.c.file, import_failure.c.at),
        *(sa.null(), sa.null(), import_failure.c.id),
    ),
).subquery()
_dags, _failures = sa.func.count(_found.c.version_id), sa.func.count(_found.c.failure_id)
_parsed_at = sa.func.max(_found.c.last_parsed_at)
_bundle = sa.func.max(
    sa.select(bundle_version).where(version.c.id == _found.c.version_id).scalar_subquery()
)
_place = (_found.c.project, _found.c.file)

FILES = Listing(
    sa.select(*_place, _dags, _failures, _parsed_at, sa.func.max(_found.c.last_parse_duration))
    .group_by(*_place)
    .having(_dags + _failures > 0),
    ListedFile._make,
    key=_place,
    filters={"project": equal(_found.c.project), "file": equal(_found.c.file)},
)

PROJECTS = Listing(
    sa.select(_found.c.project, _dags, _failures, _parsed_at, _bundle).group_by(_found.c.project),
    ListedProject._make,
    key=[_found.c.project],
    filters={"name": equal(_found.c.project)},
    orders={
        "name": _found.c.project,
        "version": _bundle,
        "last_refreshed": _parsed_at,
        "active": _dags + _failures > 0,
    },
)
