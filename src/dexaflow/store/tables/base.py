"""A record type's table has a column for each of its fields, so the two cannot drift apart."""

from collections.abc import Collection, Sequence
from datetime import datetime
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args
from uuid import UUID

import sqlalchemy as sa
from msgspec import Struct, structs
from sqlalchemy.schema import SchemaItem
from sqlalchemy.types import TypeEngine

from dexaflow.store.columns import Encrypted, Json, SafeText, UtcDateTime

metadata = sa.MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_N_name)s_fk",
        "uq": "%(table_name)s_%(column_0_N_name)s_uq",
        "ix": "%(table_name)s_%(column_0_N_name)s_ix",
        "ck": "%(table_name)s_%(constraint_name)s_ck",
    }
)

TABLES: dict[type[Struct], sa.Table] = {}

_SCALARS: dict[Any, TypeEngine[Any]] = {
    str: SafeText(),
    bool: sa.Boolean(),
    int: sa.BigInteger().with_variant(sa.Integer(), "sqlite"),
    float: sa.Double(),
    bytes: sa.LargeBinary(),
    datetime: UtcDateTime(),
    UUID: sa.Uuid(),
}


def table_of(
    record: type[Struct],
    name: str,
    *constraints: SchemaItem,
    key: Sequence[str],
    encrypted: Collection[str] = (),
) -> sa.Table:
    columns = [_column(field, field.name in encrypted) for field in structs.fields(record)]
    TABLES[record] = sa.Table(name, metadata, *columns, sa.PrimaryKeyConstraint(*key), *constraints)
    return TABLES[record]


def belongs_to(parent: sa.Table, *columns: str) -> sa.ForeignKeyConstraint:
    """The columns refer to the parent's primary key, and the row goes when its parent does."""
    return sa.ForeignKeyConstraint(columns, list(parent.primary_key), ondelete="CASCADE")


def _column(field: structs.FieldInfo, encrypted: bool) -> sa.Column[Any]:
    members = get_args(field.type) if isinstance(field.type, UnionType) else (field.type,)
    shapes = [member for member in members if member is not NoneType]
    shape = shapes[0] if len(shapes) == 1 else field.type
    return sa.Column(
        field.name,
        Encrypted(shape) if encrypted else _column_type(field.name, shape),
        nullable=NoneType in members or shape is Any,
        autoincrement=False,
    )


def _column_type(name: str, shape: Any) -> TypeEngine[Any]:
    if isinstance(shape, type) and issubclass(shape, Enum):
        return sa.Enum(
            shape,
            name=name,
            native_enum=False,
            create_constraint=True,
            length=32,
            values_callable=lambda members: [member.value for member in members],
        )
    return _SCALARS[shape] if shape in _SCALARS else Json(shape)
