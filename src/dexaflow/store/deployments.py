"""What is deployed, and which bundles are still needed."""

from collections.abc import Collection
from uuid import UUID

import sqlalchemy as sa

from dexaflow.model.dag import Dag, Origin, Version
from dexaflow.model.deployment import Deployment
from dexaflow.model.run import ExecutionKind
from dexaflow.model.states import UNFINISHED_RUN_STATES
from dexaflow.store.tables.agents import execution
from dexaflow.store.tables.dags import dag, version
from dexaflow.store.tables.runs import callback, deadline, run
from dexaflow.store.tables.server import deployment
from dexaflow.store.transaction import Transaction


def current(tx: Transaction) -> dict[str, Deployment]:
    query = deployment.select().where(deployment.c.is_current).order_by(deployment.c.project)
    return {found.project: found for found in tx.all(Deployment, query)}


def history(tx: Transaction, project: str) -> list[Deployment]:
    """The latest first."""
    query = deployment.select().where(deployment.c.project == project)
    return tx.all(Deployment, query.order_by(deployment.c.number.desc()))


def live_dags(tx: Transaction) -> list[Dag]:
    return tx.all(Dag, dag.select().where(~dag.c.is_stale).order_by(dag.c.dag_id))


def live_versions(tx: Transaction, projects: Collection[str]) -> list[Version]:
    query = version.select().join(dag, dag.c.version_id == version.c.id)
    return tx.all(Version, query.where(~dag.c.is_stale, dag.c.project.in_(projects)))


def count_processes(tx: Transaction) -> int:
    query = sa.select(sa.func.count()).where(execution.c.kind != ExecutionKind.TRIGGER)
    return int(tx.read(query).scalar_one())


def origins_in_use(tx: Transaction) -> dict[UUID, Origin]:
    """By version: the current ones, and those of the runs that may yet run some code."""
    ids = sa.union(
        sa.select(dag.c.version_id).where(~dag.c.is_stale),
        sa.select(run.c.version_id).where(run.c.state.in_(UNFINISHED_RUN_STATES)),
        _versions_with(execution),
        _versions_with(callback).where(callback.c.state.in_(UNFINISHED_RUN_STATES)),
        _versions_with(deadline).where(~deadline.c.missed),
    )
    query = sa.select(version.c.id, version.c.origin).where(version.c.id.in_(ids))
    return {row.id: row.origin for row in tx.read(query)}


def _versions_with(table: sa.Table) -> sa.Select[UUID]:
    same_run = sa.and_(table.c.dag_id == run.c.dag_id, table.c.run_id == run.c.run_id)
    return sa.select(run.c.version_id).join(table, same_run)
