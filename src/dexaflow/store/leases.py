"""The lease, and the replicas that compete for it.

But for `is_held` and `set_draining`, each write here is one statement that commits by itself. A
process that is frozen at any point therefore holds no lock, unless it is the leader.
"""

from functools import cache
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from msgspec import structs
from sqlalchemy.dialects import postgresql, sqlite

from dexaflow.model.leadership import Lease, Replica, Roster
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.server import lease, replica
from dexaflow.store.transaction import Transaction, record_from

_HELD = Prepared(
    sa.select(lease.c.id)
    .where(lease.c.generation == sa.bindparam("generation"))
    .with_for_update(read=True, key_share=True)
)
_END_GUARDED_TRANSACTIONS = sa.text(
    """
    SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND relation = 'lease'::regclass AND mode = 'RowShareLock' AND pid <> pg_backend_pid()
      AND (SELECT expires_at FROM lease) <= extract(epoch FROM clock_timestamp())
    """
)


def is_held(tx: Transaction, generation: int) -> bool:
    """If so, it stays so until this transaction ends."""
    return bool(tx.rows(_HELD, {"generation": generation}))


def take(tx: Transaction, holder: UUID, seconds: float) -> int | None:
    """The new generation, if the lease had run out."""
    first = Lease(generation=0, holder=holder, expires_at=0)
    tx.rows(_founding(tx.dialect), structs.asdict(first))
    if taken := tx.rows(_taking(tx.dialect), {"taker": holder, "seconds": seconds}):
        return int(taken[0][0])
    if tx.dialect == "postgresql":
        # A leader that froze inside a transaction would hold its locks for ever.
        tx.read(_END_GUARDED_TRANSACTIONS)
    return None


@cache
def _founding(dialect: str) -> Prepared:
    return Prepared(_insert(dialect, lease).on_conflict_do_nothing())


@cache
def _taking(dialect: str) -> Prepared:
    now = _now(dialect)
    free = sa.select(lease.c.id).where(lease.c.expires_at <= now).with_for_update(skip_locked=True)
    taking = lease.update().where(lease.c.id.in_(free))
    taking = taking.values(
        generation=lease.c.generation + 1,
        holder=sa.bindparam("taker"),
        expires_at=now + sa.bindparam("seconds"),
    )
    return Prepared(taking.returning(lease.c.generation))


def renew(tx: Transaction, generation: int, seconds: float) -> bool:
    """False if another has taken it. Renewing for no time gives it up."""
    ours = lease.update().where(lease.c.generation == generation)
    return tx.read(ours.values(expires_at=_now(tx.dialect) + seconds)).rowcount == 1


def announce(tx: Transaction, who: Replica, seconds: float) -> None:
    expiry = {"expires_at": _now(tx.dialect) + seconds}
    insert = _insert(tx.dialect, replica).values(structs.asdict(who) | expiry)
    tx.read(insert.on_conflict_do_update(index_elements=[replica.c.id], set_=expiry))


def forget_expired(tx: Transaction) -> None:
    tx.read(replica.delete().where(replica.c.expires_at <= _now(tx.dialect)))


def set_draining(tx: Transaction, is_draining: bool) -> None:
    tx.write(lease.update().values(is_draining=is_draining))


def roster(tx: Transaction) -> Roster:
    now = _now(tx.dialect)
    alive = (
        replica.select().where(replica.c.expires_at > now).order_by(replica.c.host, replica.c.port)
    )
    replicas = tuple(tx.all(Replica, alive))
    if not (row := tx.read(sa.select(lease, now.label("now"))).first()):
        return Roster(replicas=replicas)
    held = record_from(Lease, row)
    left = max(held.expires_at - row.now, 0)
    return Roster(
        replicas=replicas,
        leader=next((each for each in replicas if left and each.id == held.holder), None),
        generation=held.generation,
        seconds_left=left,
        is_draining=held.is_draining,
    )


def _now(dialect: str) -> sa.ColumnElement[float]:
    if dialect == "sqlite":
        return sa.literal_column("((julianday('now') - 2440587.5) * 86400)", sa.Double())
    return sa.literal_column("extract(epoch FROM clock_timestamp())::float8", sa.Double())


def _insert(dialect: str, table: sa.Table) -> Any:
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
