"""Filtering, ordering and paging, for every list."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property, lru_cache, partial, reduce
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
Select = sa.Select[*tuple[Any, ...]]

COUNT_LIMIT = 50_000
"""Paging by cursor is for long lists, so it counts no further than this."""
_MOST_ORDERS = 10
_KEPT_SEARCHES = 256
_IDS_A_QUERY = 500
_BACKWARD = "~"


@dataclass(frozen=True, kw_only=True)
class Query:
    filters: Mapping[str, Any] = field(default_factory=dict)
    order_by: Sequence[str] = ()
    limit: int | None = None
    offset: int = 0
    cursor: str | None = None
    """Empty for the first page. None pages by offset."""
    count_ahead: int | None = None
    """How far past the offset the total is counted. By default it is exact."""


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
class _Search:
    """The statements for one choice of filters and orders. Values come as parameters."""

    select: Select
    orders: Sequence[_Order]

    @cached_property
    def all_rows(self) -> Select:
        return self.select.order_by(*(order.clause for order in self.orders))

    @cached_property
    def some_rows(self) -> Select:
        return self.all_rows.limit(sa.bindparam("limit")).offset(sa.bindparam("offset"))

    @cached_property
    def count(self) -> Select:
        return _counting(self.select)

    @cached_property
    def limited_count(self) -> Select:
        return _counting(self.select.limit(sa.bindparam("limit")))


@dataclass(frozen=True, eq=False)
class Listing(Generic[T]):
    select: Select
    build: Callable[[sa.Row[*tuple[Any, ...]]], T]
    key: Sequence[Column]
    """Tells any two rows apart, and so breaks ties."""
    filters: Filters = field(default_factory=dict)
    orders: Mapping[str, Column | tuple[Column, ...]] = field(default_factory=dict)
    default_order: Sequence[str] = ()
    has_cursor: bool = False
    joins: Mapping[str, sa.Table] = field(default_factory=dict)
    """Tables that are joined only for the filter or the order of this name."""

    def where(self, *conditions: Condition) -> Self:
        return replace(self, select=self.select.where(*conditions))

    def page(self, tx: Transaction, query: Query) -> Page[T]:
        search, values = self._search(query.filters, query)
        if query.cursor is not None:
            return self._page_at_cursor(tx, search, values, query)
        items = self._fetch(tx, search, values, query)
        if len(items) != query.limit and (items or not query.offset):
            return Page(items, query.offset + len(items))
        if query.count_ahead is None:
            return Page(items, tx.read(search.count, values).scalar_one())
        limit = query.offset + query.count_ahead
        total = tx.read(search.limited_count, values | {"limit": limit}).scalar_one()
        return Page(items, total, limit if total == limit else None)

    def all(self, tx: Transaction, query: Query | None = None, **filters: Any) -> list[T]:
        """A page that is not counted. By default it has no end."""
        query = query or Query()
        return self._fetch(tx, *self._search({**query.filters, **filters}, query), query)

    def first(self, tx: Transaction, *order_by: str, **filters: Any) -> T | None:
        return next(iter(self.all(tx, Query(order_by=order_by, limit=1), **filters)), None)

    def count(self, tx: Transaction, **filters: Any) -> int:
        search, values = self._search(filters, Query())
        return int(tx.read(search.count, values).scalar_one())

    def conditions(self, values: Mapping[str, Any]) -> list[Condition]:
        """None narrows nothing."""
        return [self._condition(name, values) for name in self._given(values)]

    def _given(self, values: Mapping[str, Any]) -> list[str]:
        return [n for n, value in values.items() if self.filters[n].condition and value is not None]

    def _condition(self, name: str, values: Mapping[str, Any]) -> Condition:
        filter = self.filters[name]
        assert filter.condition
        return filter.condition(values[name], *map(values.get, filter.using))

    def _search(self, filters: Mapping[str, Any], query: Query) -> tuple[_Search, dict[str, Any]]:
        """Building a statement costs more than running it, so the usual ones are kept."""
        given = self._given(filters)
        bound = tuple(name for name in given if self.filters[name].takes_parameter)
        flags = tuple((name, filters[name]) for name in given if self.filters[name].is_flag)
        order_by = tuple(query.order_by or self.default_order)
        used = (*given, *(name.lstrip("-") for name in order_by))
        joined = frozenset(self.joins[name] for name in used if name in self.joins)
        search = _kept_search(self, bound, flags, order_by, joined)
        if others := [name for name in given if name not in bound and name not in dict(flags)]:
            conditions = (self._condition(name, filters) for name in others)
            search = _Search(search.select.where(*conditions), search.orders)
        return search, {_parameter(name): _listed(filters[name]) for name in bound}

    def _new_search(
        self,
        bound: Sequence[str],
        flags: Sequence[tuple[str, bool]],
        order_by: Sequence[str],
        joined: Collection[sa.Table],
    ) -> _Search:
        values: dict[str, Any] = {name: sa.bindparam(_parameter(name)) for name in bound}
        values.update(flags)
        select = reduce(sa.Select.join, joined, self.select)
        return _Search(select.where(*self.conditions(values)), self._orders(order_by))

    def _fetch(
        self, tx: Transaction, search: _Search, values: dict[str, Any], query: Query
    ) -> list[T]:
        if query.limit is None:
            assert not query.offset
            found = tx.read(search.all_rows, values)
        else:
            extent = {"limit": query.limit, "offset": query.offset}
            found = tx.read(search.some_rows, values | extent)
        return [self.build(row) for row in found.all()]

    def _orders(self, names: Sequence[str]) -> list[_Order]:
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
        self, tx: Transaction, search: _Search, values: dict[str, Any], query: Query
    ) -> Page[T]:
        assert query.cursor is not None and query.limit is not None
        backward = query.cursor.startswith(_BACKWARD)
        orders = [_Order(column, down != backward) for column, down in search.orders]
        select = search.select.add_columns(*(order.column.label(None) for order in orders))
        if query.cursor:
            select = select.where(_after(orders, _decode(query.cursor, orders)))
        select = select.order_by(*(order.clause for order in orders)).limit(query.limit + 1)
        found = tx.read(select, values).all()
        has_more = len(found) > query.limit
        rows = found[: query.limit][:: -1 if backward else 1]
        has_previous, has_next = (has_more, True) if backward else (bool(query.cursor), has_more)
        width, total = len(orders), len(rows)
        if query.cursor or has_more:
            total = tx.read(search.limited_count, values | {"limit": COUNT_LIMIT}).scalar_one()
        return Page(
            [self.build(row) for row in rows],
            total,
            COUNT_LIMIT,
            pack(rows[-1][-width:]) if rows and has_next else None,
            _BACKWARD + pack(rows[0][-width:]) if rows and has_previous else None,
        )


_kept_search = lru_cache(_KEPT_SEARCHES)(Listing._new_search)


def records(
    kind: type[R],
    *,
    select: Select | None = None,
    key: Sequence[Column] = (),
    filters: Filters | None = None,
    orders: Mapping[str, Column | tuple[Column, ...]] | None = None,
    default_order: Sequence[str] = (),
    has_cursor: bool = False,
    joins: Mapping[str, sa.Table] | None = None,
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
        joins or {},
    )


def columns(table: sa.FromClause, names: str) -> dict[str, Column]:
    """The orders that are called as their columns are."""
    return {name: table.c[name] for name in names.split()}


def in_portions(ids: Sequence[T]) -> Iterator[Sequence[T]]:
    """Each few enough for one statement."""
    return (ids[start : start + _IDS_A_QUERY] for start in range(0, len(ids), _IDS_A_QUERY))


def _counting(select: Select) -> Select:
    rows: sa.Select[Any] = select.with_only_columns(
        sa.literal_column("1"), maintain_column_froms=True
    )
    return sa.select(sa.func.count()).select_from(rows.subquery())


def _parameter(filter_name: str) -> str:
    return f"filter_{filter_name}"


def _listed(value: Any) -> Any:
    return list(value) if isinstance(value, Collection) and not isinstance(value, str) else value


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
