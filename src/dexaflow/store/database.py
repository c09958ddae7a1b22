"""Opening a database, and transactions on it."""

import fcntl
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.engine import ExceptionContext

from dexaflow.store import schema
from dexaflow.store.cipher import Cipher
from dexaflow.store.columns import CIPHERS
from dexaflow.store.errors import StoreError
from dexaflow.store.prepared import Plans
from dexaflow.store.transaction import Transaction

_LOCK_WAIT_SECONDS = 10
# By default, libpq waits for minutes on a host that has vanished.
_IMPATIENCE = {
    "connect_timeout": "5",
    "tcp_user_timeout": "10000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
}


class Store:
    """One database. Any thread may open transactions on it."""

    def __init__(self, url: str | sa.URL, secret_keys: Sequence[str], **options: Any) -> None:
        url = sa.make_url(url)
        self.name = url.database if url.get_backend_name() == "sqlite" else str(url)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg", query={**_IMPATIENCE, **url.query})
        # Transactions say BEGIN themselves, so that a read costs one round trip.
        self._engine = sa.create_engine(
            url, isolation_level="AUTOCOMMIT", hide_parameters=True, **options
        )
        sa.event.listen(self._engine, "handle_error", self._name_outage, retval=True)
        if self._engine.name == "sqlite":
            sa.event.listen(self._engine, "connect", _configure_sqlite)
        else:
            sa.event.listen(self._engine, "connect", _configure_postgresql, insert=True)
        CIPHERS[self._engine.dialect] = Cipher(secret_keys)
        self._plans = Plans(self._engine.dialect)

    @classmethod
    def at(cls, file: Path, secret_keys: Sequence[str]) -> Self:
        """The SQLite store in this file, which is made or brought up to date first."""
        file.parent.mkdir(parents=True, exist_ok=True)
        store = cls(sa.URL.create("sqlite", database=str(file)), secret_keys)
        # SQLite does not wait for another process that is turning a new file to WAL mode.
        with file.with_suffix(".opening").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            store.migrate()
        return store

    def migrate(self) -> None:
        with self._engine.connect() as connection:
            schema.migrate(connection)

    def check_schema(self) -> None:
        """Refuse a database that is not of this version."""
        with self._engine.connect() as connection:
            schema.check(connection)

    @contextmanager
    def transaction(
        self, guard: Callable[[Transaction], None] | None = None
    ) -> Iterator[Transaction]:
        """Commits at the end. `guard` runs before the first write, and raises to forbid it."""
        transaction = Transaction(self._connect, self._plans, guard)
        try:
            yield transaction
            transaction.commit()
        finally:
            transaction.close()

    def copy_to(self, file: Path) -> None:
        """A SQLite store as of one moment, while others go on writing."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(file),))

    def close(self) -> None:
        self._engine.dispose()

    def _connect(self) -> sa.Connection:
        try:
            return self._engine.connect()
        except sa.exc.TimeoutError:
            raise StoreError(f"All connections to the database {self.name} are in use.") from None

    def _name_outage(self, context: ExceptionContext) -> StoreError | None:
        if getattr(context.original_exception, "sqlstate", None) == _READ_ONLY:
            # After a failover this server is the standby, and new connections find the primary.
            context.is_disconnect = True
        if _is_outage(context.sqlalchemy_exception):
            return StoreError(f"The database {self.name} failed: {context.original_exception}")
        return None


_FAULTS_OF_OURS = (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError)
_PROGRAM_LIMIT_EXCEEDED = "54"
_READ_ONLY = "25006"
_TOO_MANY_PARAMETERS = re.compile("too many SQL variables|number of parameters must be")
_SHUT_OUT = ("42501", "42P01")
"""A privilege was revoked, or a table dropped."""


def _is_outage(error: BaseException | None) -> bool:
    """Whether the same statement may succeed later. The drivers' classes do not quite tell."""
    if not isinstance(error, sa.exc.DBAPIError):
        return False
    state, message = getattr(error.orig, "sqlstate", None) or "", str(error.orig)
    if state.startswith(_PROGRAM_LIMIT_EXCEEDED) or _TOO_MANY_PARAMETERS.search(message):
        return False
    return state in _SHUT_OUT or not isinstance(error, _FAULTS_OF_OURS)


def _configure_postgresql(connection: Any, _record: object) -> None:
    """A server's own defaults could lose a commit, wait for ever, or give unreadable times.

    With sequential scans forbidden, a plan that needs one looks costly enough to be compiled.
    """
    connection.execute(
        f"""
        SET TIME ZONE 'UTC';
        SET DateStyle = 'ISO';
        SET lock_timeout = {round(_LOCK_WAIT_SECONDS * 1000)};
        SET default_transaction_isolation = 'read committed';
        SET client_encoding = 'UTF8';
        SET jit = off;
        SELECT set_config('synchronous_commit', 'on', false)
        WHERE current_setting('synchronous_commit') = 'off'
        """
    )
    connection.commit()


def _configure_sqlite(connection: sqlite3.Connection, _record: object) -> None:
    connection.executescript(
        f"""
        PRAGMA busy_timeout = {_LOCK_WAIT_SECONDS * 1000};
        PRAGMA journal_mode = WAL;
        PRAGMA synchronous = FULL;
        PRAGMA foreign_keys = ON;
        PRAGMA journal_size_limit = {64 << 20};
        """
    )
