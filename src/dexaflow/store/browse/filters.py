"""The kinds of filter that listings are made of."""

import operator
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from dexaflow.store.browse.functions import JsonField

Column = sa.ColumnElement[Any]
Condition = sa.ColumnElement[bool]

_BOUNDS = {"gte": operator.ge, "gt": operator.gt, "lte": operator.le, "lt": operator.lt}


class Filter(NamedTuple):
    shape: Any
    """The type of its value."""
    condition: Callable[..., Condition] | None = None
    """None for one that only qualifies another, which names it in `using`."""
    using: tuple[str, ...] = ()
    """Other values that the condition takes after its own, each None if it was not given."""
    default: Any = None
    takes_parameter: bool = False
    """Its condition does not look at the value, so a placeholder can stand for that."""

    @property
    def is_flag(self) -> bool:
        return self.shape is bool and not self.using


Filters = dict[str, Filter]


def shape_of(column: Column) -> Any:
    kind = column.type
    return (kind.impl_instance if isinstance(kind, sa.TypeDecorator) else kind).python_type


def json_field(column: Column, key: str) -> Column:
    """The text under a key of a JSON column."""
    return JsonField(column, sa.literal_column(f"'{key}'"))


def equal(column: Column) -> Filter:
    return Filter(shape_of(column), lambda value: column == value, takes_parameter=True)


def among(column: Column) -> Filter:
    return Filter(list[shape_of(column)], column.in_, takes_parameter=True)  # type: ignore[misc]


def whether(condition: Condition) -> Filter:
    return Filter(bool, lambda wanted: condition if wanted else ~condition)


def between(name: str, column: Column, pending: Condition | None = None) -> Filters:
    """The four bounds. A row that is `pending` has no such time yet, and will get one."""

    def bound(compare: Callable[[Any, Any], Any]) -> Filter:
        def condition(value: Any) -> Condition:
            within: Condition = compare(column, value)
            is_lower = compare in (operator.ge, operator.gt)
            if pending is not None and (is_lower or compare(datetime.now(UTC), value)):
                return within | (pending if is_lower else column.is_(None))
            return within

        return Filter(shape_of(column), condition)

    return {f"{name}_{suffix}": bound(compare) for suffix, compare in _BOUNDS.items()}


def span(start: Column, end: Column) -> Filters:
    """`start_date` and `end_date`."""
    unended = end.is_(None)
    return between("start_date", start, start.is_(None) & unended) | between(
        "end_date", end, unended
    )


def pattern(column: Column, *, alternatives: bool = True) -> Filter:
    """Anywhere in the text and in either case, with `%` and `_` as wildcards."""

    def matches(term: str) -> Condition:
        return column.ilike("%" + term.replace("\\", "\\\\") + "%", escape="\\")

    return Filter(str, lambda value: sa.or_(*map(matches, _terms(value, alternatives))))


def prefix(column: Column, *, alternatives: bool = True) -> Filter:
    def matches(term: str) -> Condition:
        # As on Airflow, punctuation at the end does not count.
        return starts_with(column, re.sub(r"[\W_]+$", "", term))

    return Filter(str, lambda value: sa.or_(*map(matches, _terms(value, alternatives))))


def text(name: str, column: Column, *, alternatives: bool = True) -> Filters:
    return {
        f"{name}_pattern": pattern(column, alternatives=alternatives),
        f"{name}_prefix_pattern": prefix(column, alternatives=alternatives),
    }


def contains(column: Column, term: str) -> Condition:
    """In either case, with no wildcards."""
    return column.icontains(term, autoescape=True)


def starts_with(column: Column, start: str) -> Condition:
    # Not LIKE, which ignores case on SQLite alone.
    return sa.func.substr(column, 1, len(start), type_=column.type) == start


def _terms(value: str, alternatives: bool) -> Iterable[str]:
    if value == "~":
        return [""]
    terms = [term.strip() for term in value.split("|")] if alternatives and "|" in value else []
    return [term for term in terms if term] or [value]


TEAMS: Filters = {"teams": Filter(list[str], lambda _: sa.false())}
"""Nothing belongs to a team."""
