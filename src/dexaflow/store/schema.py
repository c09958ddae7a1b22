"""Making the tables."""

import sqlalchemy as sa

from dexaflow.store.tables import metadata
from dexaflow.store.transaction import Transaction


def migrate(connection: sa.Connection) -> None:
    Transaction(connection).begin()
    metadata.create_all(connection)
    connection.commit()
