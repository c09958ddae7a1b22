"""From a query string to the `Query` of a listing. What the listing cannot honour is refused."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import datetime
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from fastapi.exceptions import RequestValidationError
from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError
from starlette.datastructures import QueryParams

from dexaflow.api.inputs import Count, Id, Moment, invalid
from dexaflow.model.errors import UserError
from dexaflow.model.settings import Settings
from dexaflow.store.browse.listing import Listing, Query

_STORABLE: dict[Any, Any] = {
    int: Id,
    float: FiniteFloat,
    datetime: Moment,
    str: Annotated[str, Field(max_length=1000)],
}
_MOST_VALUES = 500
_LONGEST_BATCH = 10_000
_COUNTED_AHEAD = 5000


def parse_query(
    listing: Listing[Any],
    parameters: QueryParams,
    settings: Settings,
    *,
    handled: Collection[str],
    fixed: Mapping[str, Any],
) -> Query:
    """`handled` are the operation's own parameters, and `fixed` the filters that it sets itself."""
    shapes = {name: filter.shape for name, filter in listing.filters.items() if name not in fixed}
    shapes |= {"limit": Count, "offset": Count, "order_by": list[str]}
    if listing.has_cursor:
        shapes["cursor"] = _Cursor
    values = {}
    for name in parameters.keys() - handled:
        if name not in shapes:
            raise _unknown(name, shapes)
        is_list = get_origin(shapes[name]) is list
        given = parameters.getlist(name) if is_list else parameters[name]
        if given or name == "cursor":
            values[name] = parse_value(shapes[name], given, "query", name)
    limit = values.pop("limit", settings.fallback_page_limit)
    defaults = {name: f.default for name, f in listing.filters.items() if f.default is not None}
    return Query(
        limit=min(limit, settings.maximum_page_limit),
        offset=values.pop("offset", 0),
        order_by=values.pop("order_by", ()),
        cursor=values.pop("cursor", None),
        filters={**defaults, **values, **fixed},
    )


def parse_batch(listing: Listing[Any], body: Mapping[str, Any], **fixed: Any) -> Query:
    """The same from the body of a POST, whose pages may be longer."""
    shapes = {name: filter.shape for name, filter in listing.filters.items() if name not in fixed}
    shapes |= {"page_limit": Count, "page_offset": Count, "order_by": str}
    if unknown := body.keys() - shapes.keys():
        raise invalid(str(_unknown(min(unknown), shapes)), "body", min(unknown))
    values = {
        name: parse_value(shapes[name], value, "body", name)
        for name, value in body.items()
        if value not in (None, [], "")
    }
    return Query(
        limit=min(values.pop("page_limit", 100), _LONGEST_BATCH),
        offset=values.pop("page_offset", 0),
        order_by=[values.pop("order_by")] if "order_by" in values else (),
        filters=values | fixed,
    )


def across_dags(query: Query, *default_order: str) -> Query:
    """For the lists that would otherwise count, or sort, the tries of the whole history."""
    ahead = (query.limit or 0) + _COUNTED_AHEAD
    return replace(query, order_by=query.order_by or default_order, count_ahead=ahead)


def parse_value(shape: Any, value: Any, *location: str) -> Any:
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        raise RequestValidationError(
            [{**problem, "loc": (*location, *problem["loc"])} for problem in error.errors()]
        ) from None


_Cursor = Annotated[str, Field(max_length=20_000)]


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    if get_origin(shape) is list:
        (item,) = get_args(shape)
        items: Any = list[_STORABLE.get(item, item)]  # type: ignore[misc]
        return TypeAdapter(Annotated[items, Field(max_length=_MOST_VALUES)])
    return TypeAdapter(_STORABLE.get(shape, shape))


def _unknown(name: str, known: Collection[str]) -> UserError:
    near = get_close_matches(name, known, n=1)
    hint = f"Did you mean {near[0]!r}?" if near else f"It takes: {', '.join(sorted(known))}."
    return UserError(f"This list cannot be filtered by {name!r}. {hint}")
