"""Filtering, ordering and paging, for every list."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import Any, Generic, NamedTuple, Self, TypeVar

import msgspec
import sqlalchemy as sa

from dexaflow.model.errors import UserError
from dexaflow.model.opaque import pack, unpack
from dexaflow.store.browse.filters import Column, Condition, Filters, shape_of
from dexaflow.store.tables import TABLES
from dexaflow.store.transaction import Transaction, record_from

T = TypeVar("T")
R = TypeVar("R", bound=msgspec.Struct)

COUNT_LIMIT = 50_000
"""Paging by cursor is for long lists, so it counts no further than this."""
_MOST_ORDERS = 10
_BACKWARD = "~"


@dataclass(frozen=True, kw_only=True)
class Query:
    filters: Mapping[str, Any] = field(default_factory=dict)
    order_by: Sequence[str] = ()
    limit: int | None = None
    offset: int = 0
    cursor: str | None = None
    """Empty for the first page. None pages by offset."""


@dataclass(frozen=True)
class Page(Generic[T]):
    items: list[T]
    total: int
    total_limit: int | None = None
    next_cursor: str | None = None
    previous_cursor: str | None = None


class _Order(NamedTuple):
    """Null sorts last, on both databases."""

    column: Column
    descending: bool

    @property
    def nullable(self) -> bool:
        return getattr(self.column, "nullable", True)

    @property
    def clause(self) -> Column:
        if self.descending:
            return self.column.desc().nulls_first() if self.nullable else self.column.desc()
        return self.column.asc().nulls_last() if self.nullable else self.column.asc()

    def beyond(self, value: Any) -> Condition:
        if value is None:
            return self.column.is_not(None) if self.descending else sa.false()
        bound = sa.literal(value, self.column.type)
        if self.descending:
            return self.column < bound
        return (
            (self.column > bound) | self.column.is_(None) if self.nullable else self.column > bound
        )


@dataclass(frozen=True)
class Listing(Generic[T]):
    select: sa.Select[*tuple[Any, ...]]
    build: Callable[[sa.Row[*tuple[Any, ...]]], T]
    key: Sequence[Column]
    """Tells any two rows apart, and so breaks ties."""
    filters: Filters = field(default_factory=dict)
    orders: Mapping[str, Column | tuple[Column, ...]] = field(default_factory=dict)
    default_order: Sequence[str] = ()
    has_cursor: bool = False

    def where(self, *conditions: Condition) -> Self:
        return replace(self, select=self.select.where(*conditions))

    def page(self, tx: Transaction, query: Query) -> Page[T]:
        narrowed = self.narrowed(query.filters)
        if query.cursor is not None:
            return self._page_at_cursor(tx, narrowed, query)
        items = self._fetch(tx, narrowed, query)
        is_last = len(items) != query.limit and (items or not query.offset)
        return Page(items, query.offset + len(items) if is_last else count(tx, narrowed))

    def all(self, tx: Transaction, query: Query | None = None, **filters: Any) -> list[T]:
        """A page that is not counted. By default it has no end."""
        query = query or Query()
        return self._fetch(tx, self.narrowed({**query.filters, **filters}), query)

    def first(self, tx: Transaction, *order_by: str, **filters: Any) -> T | None:
        return next(iter(self.all(tx, Query(order_by=order_by, limit=1), **filters)), None)

    def narrowed(self, values: Mapping[str, Any]) -> sa.Select[*tuple[Any, ...]]:
        """None narrows nothing."""
        conditions = []
        for name, value in values.items():
            _, condition, using, _ = self.filters[name]
            if condition and value is not None:
                conditions.append(condition(value, *map(values.get, using)))
        return self.select.where(*conditions)

    def _fetch(self, tx: Transaction, select: sa.Select[*tuple[Any, ...]], query: Query) -> list[T]:
        ordered = select.order_by(*(order.clause for order in self._orders(query)))
        rows = tx.read(ordered.limit(query.limit).offset(query.offset or None)).all()
        return [self.build(row) for row in rows]

    def _orders(self, query: Query) -> list[_Order]:
        names = query.order_by or self.default_order
        if len(names) > _MOST_ORDERS:
            raise UserError(f"order_by takes at most {_MOST_ORDERS} fields, and has {len(names)}.")
        descending: dict[Column, bool] = {}
        for name in names:
            if (columns := self.orders.get(name.lstrip("-"))) is None:
                raise UserError(
                    f"Cannot order by {name!r}. The fields are: {', '.join(self.orders)}."
                )
            for column in columns if isinstance(columns, tuple) else (columns,):
                descending.setdefault(column, name.startswith("-"))
        for column in self.key:
            descending.setdefault(column, bool(names) and names[0].startswith("-"))
        return [_Order(*order) for order in descending.items()]

    def _page_at_cursor(
        self, tx: Transaction, narrowed: sa.Select[*tuple[Any, ...]], query: Query
    ) -> Page[T]:
        assert query.cursor is not None and query.limit is not None
        backward = query.cursor.startswith(_BACKWARD)
        orders = [_Order(column, down != backward) for column, down in self._orders(query)]
        select = narrowed.add_columns(*(order.column.label(None) for order in orders))
        if query.cursor:
            select = select.where(_after(orders, _decode(query.cursor, orders)))
        select = select.order_by(*(order.clause for order in orders)).limit(query.limit + 1)
        found = tx.read(select).all()
        has_more = len(found) > query.limit
        rows = found[: query.limit][:: -1 if backward else 1]
        has_previous, has_next = (has_more, True) if backward else (bool(query.cursor), has_more)
        width = len(orders)
        return Page(
            [self.build(row) for row in rows],
            count(tx, narrowed.limit(COUNT_LIMIT)) if query.cursor or has_more else len(rows),
            COUNT_LIMIT,
            pack(rows[-1][-width:]) if rows and has_next else None,
            _BACKWARD + pack(rows[0][-width:]) if rows and has_previous else None,
        )


def records(
    kind: type[R],
    *,
    select: sa.Select[*tuple[Any, ...]] | None = None,
    key: Sequence[Column] = (),
    filters: Filters | None = None,
    orders: Mapping[str, Column | tuple[Column, ...]] | None = None,
    default_order: Sequence[str] = (),
    has_cursor: bool = False,
) -> Listing[R]:
    """A listing of a record's table, or of a `select` that starts with its columns."""
    table = TABLES[kind]
    return Listing(
        table.select() if select is None else select,
        partial(record_from, kind),
        key or list(table.primary_key),
        filters or {},
        orders or {},
        default_order,
        has_cursor,
    )


def columns(table: sa.FromClause, names: str) -> dict[str, Column]:
    """The orders that are called as their columns are."""
    return {name: table.c[name] for name in names.split()}


def count(tx: Transaction, select: sa.Select[*tuple[Any, ...]]) -> int:
    rows: sa.Select[Any] = select.with_only_columns(
        sa.literal_column("1"), maintain_column_froms=True
    )
    return int(tx.read(sa.select(sa.func.count()).select_from(rows.subquery())).scalar_one())


def _after(orders: Sequence[_Order], values: Sequence[Any]) -> Condition:
    first, value = orders[0], values[0]
    if len(orders) == 1:
        return first.beyond(value)
    tie: Condition = first.column == value
    # The first half is implied by the second, and is what lets an index find the place.
    not_before = ~_Order(first.column, not first.descending).beyond(value)
    rest = first.beyond(value) | (tie & _after(orders[1:], values[1:]))
    return rest if first.nullable else not_before & rest


def _decode(cursor: str, orders: Sequence[_Order]) -> list[Any]:
    try:
        values = unpack(cursor.removeprefix(_BACKWARD), list[Any])
        return [
            _storable(msgspec.convert(value, shape_of(order.column) | None))
            for order, value in zip(orders, values, strict=True)
        ]
    except (ValueError, OverflowError):
        raise UserError(
            "The cursor is not from this list in this order. Start again with an empty cursor."
        ) from None


def _storable(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > 63:
        raise OverflowError
    return value.astimezone(UTC) if isinstance(value, datetime) else value
