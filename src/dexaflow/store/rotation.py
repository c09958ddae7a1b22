"""Encrypting every secret anew, with the key that is in use."""

from typing import Any

import sqlalchemy as sa

from dexaflow.store.columns import Encrypted
from dexaflow.store.tables import metadata
from dexaflow.store.transaction import Transaction


def reencrypt(tx: Transaction) -> int:
    """Gives how many there are. One that somebody changes meanwhile keeps that change."""
    count = 0
    for table in metadata.sorted_tables:
        for column in table.c:
            if isinstance(column.type, Encrypted):
                count += _reencrypt_column(tx, table, column)
    return count


def _reencrypt_column(tx: Transaction, table: sa.Table, column: sa.Column[Any]) -> int:
    encrypted = sa.type_coerce(column, sa.Text())
    query = sa.select(column, encrypted.label("encrypted"), *table.primary_key)
    rows = tx.read(query.where(column.is_not(None))).all()
    for value, as_read, *key in rows:
        same_row = (each == part for each, part in zip(table.primary_key, key, strict=True))
        tx.write(table.update().where(*same_row, encrypted == as_read).values({column: value}))
    return len(rows)
