"""Which Dags and import errors each file has given."""

import sqlalchemy as sa

from dexaflow.model.dag import DagWarning, Origin
from dexaflow.store.tables.dags import dag, dag_warning, import_failure
from dexaflow.store.transaction import Transaction


def dag_ids(tx: Transaction, origin: Origin) -> set[str]:
    """Those that the file holds now."""
    query = sa.select(dag.c.dag_id).where(
        dag.c.project == origin.project, dag.c.file == origin.file, ~dag.c.is_stale
    )
    return set(tx.read(query).scalars())


def known(tx: Transaction) -> set[Origin]:
    """The files that hold a Dag or have an import error."""
    query = sa.union(
        sa.select(dag.c.project, dag.c.file).where(~dag.c.is_stale),
        sa.select(import_failure.c.project, import_failure.c.file),
    )
    return {Origin(project=row.project, file=row.file) for row in tx.read(query)}


def next_failure_id(tx: Transaction) -> int:
    return int(tx.read(sa.select(sa.func.max(import_failure.c.id))).scalar() or 0) + 1


def warnings(tx: Transaction, dag_id: str) -> list[DagWarning]:
    return tx.all(DagWarning, dag_warning.select().where(dag_warning.c.dag_id == dag_id))
