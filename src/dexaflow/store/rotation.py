"""Sealing every secret anew, with the key that is in use."""

from typing import Any

import sqlalchemy as sa

from dexaflow.store.columns import Sealed
from dexaflow.store.tables import metadata
from dexaflow.store.transaction import Transaction


def reseal(tx: Transaction) -> int:
    """Gives how many there are. One that somebody changes meanwhile keeps that change."""
    count = 0
    for table in metadata.sorted_tables:
        for column in table.c:
            if isinstance(column.type, Sealed):
                count += _reseal_column(tx, table, column)
    return count


def _reseal_column(tx: Transaction, table: sa.Table, column: sa.Column[Any]) -> int:
    sealed = sa.type_coerce(column, sa.Text())
    query = sa.select(column, sealed.label("sealed"), *table.primary_key)
    rows = tx.read(query.where(column.is_not(None))).all()
    for value, as_read, *key in rows:
        same_row = (each == part for each, part in zip(table.primary_key, key, strict=True))
        tx.write(table.update().where(*same_row, sealed == as_read).values({column: value}))
    return len(rows)
