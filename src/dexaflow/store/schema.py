"""Making the tables, and bringing those of an earlier version up to date."""

from pathlib import Path
from typing import TYPE_CHECKING

import sqlalchemy as sa

from dexaflow.model.errors import UserError
from dexaflow.store.prepared import Plans
from dexaflow.store.tables import metadata
from dexaflow.store.transaction import Transaction

if TYPE_CHECKING:
    from alembic.config import Config

MIGRATIONS = Path(__file__).parent / "migrations"
REVISIONS = sorted(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/0*.py"))
CURRENT = max(REVISIONS, default=None)

_MIGRATION_LOCK = 0x64657861
_stamp = sa.Table(
    "alembic_version", sa.MetaData(), sa.Column("version_num", sa.String(32), primary_key=True)
)


def check(connection: sa.Connection) -> None:
    revision = _known_revision(connection)
    if revision != CURRENT:
        has = f"has schema {revision}" if revision else "has no tables yet"
        raise UserError(
            f"The database {has}, and this Dexaflow needs schema {CURRENT}. "
            "Run `dexaflow db migrate`."
        )


def migrate(connection: sa.Connection) -> None:
    """All of it or none of it. A SQLite file is copied first."""
    revision = _known_revision(connection)
    if revision == CURRENT:
        return
    is_sqlite = connection.dialect.name == "sqlite"
    if revision and is_sqlite:
        _back_up(connection, revision)
        # SQLite alters a table by making it anew, and dropping the old one would cascade.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
    Transaction(lambda: connection, Plans(connection.dialect)).begin()
    if not is_sqlite:
        # Another replica's migration may take long.
        connection.exec_driver_sql("SET LOCAL lock_timeout = 0")
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
    if _known_revision(connection):
        upgrade(connection)
    else:
        metadata.create_all(connection, checkfirst=False)
        _stamp.create(connection)
        connection.execute(_stamp.insert().values(version_num=CURRENT))
    connection.commit()
    if is_sqlite:
        connection.exec_driver_sql("PRAGMA foreign_keys = ON")


def upgrade(connection: sa.Connection) -> None:
    # Alembic takes longer to import than most commands take to run.
    from alembic import command

    command.upgrade(alembic_config(connection), "head")


def alembic_config(connection: sa.Connection) -> "Config":
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def _known_revision(connection: sa.Connection) -> str | None:
    if not sa.inspect(connection).has_table(_stamp.name):
        return None
    revision: str = connection.execute(_stamp.select()).scalar_one()
    if revision not in REVISIONS:
        raise UserError(
            f"The database has schema {revision}, which this Dexaflow does not know: it is from "
            "a newer version, or is not Dexaflow's. Upgrade Dexaflow, or name another database."
        )
    return revision


def _back_up(connection: sa.Connection, revision: str) -> None:
    copy = Path(f"{connection.engine.url.database}.schema-{revision}")
    copy.unlink(missing_ok=True)
    connection.exec_driver_sql("VACUUM INTO ?", (str(copy),))
