"""The types of what a request brings. Whatever passes them fits both databases, and a task."""

from collections.abc import AsyncGenerator
from datetime import UTC, datetime
from typing import Annotated, Any

import msgspec
from fastapi import HTTPException, Query, Request
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

_DEEPEST = 100
_SERIALIZER_KEYS = frozenset(
    (
        "__classname__",
        "__version__",
        "__data__",
        "__id__",
        "__cache__",
        "__type",
        "__source",
        "__var",
    )
)


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("the date is out of range") from None


def _plain(value: Any) -> Any:
    """A task would build an object of any class that these keys name."""
    if isinstance(value, dict):
        if reserved := sorted(_SERIALIZER_KEYS & value.keys()):
            raise ValueError(f"these keys are reserved for serialization: {', '.join(reserved)}")
        _plain(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            _plain(item)
    return value


Int = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Id = Annotated[int, Field(ge=-(2**63), lt=2**63)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Index = Annotated[int, Field(ge=-1, lt=2**31)]
Moment = Annotated[datetime, AfterValidator(_in_utc)]
"""In UTC, if it names no zone."""
ZonedMoment = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Note = Annotated[str, Field(max_length=1000)]
UpdateMask = Annotated[list[str] | None, Query()]
PlainValue = Annotated[Any, AfterValidator(_plain)]
PlainObject = Annotated[dict[str, Any], AfterValidator(_plain)]


class Body(BaseModel):
    """A request's JSON. A key that it does not know is refused."""

    model_config = ConfigDict(extra="forbid")


def invalid(message: str, *location: str) -> HTTPException:
    return HTTPException(422, [{"type": "value_error", "loc": location, "msg": message}])


def accepted(request: Request, other: str) -> bool:
    """Whether it asks for this other media type rather than for JSON."""
    accept = request.headers.get("accept") or "*/*"
    if not accept.startswith((other, "application/json")) and "*/*" not in accept:
        raise HTTPException(406, f"Only application/json or {other} is supported")
    return accept.startswith(other)


class JsonRequest(Request):
    """Refuses a long body, and JSON that cannot be stored or sent on, such as NaN."""

    def __init__(self, request: Request, body_limit: int) -> None:
        super().__init__(request.scope, request.receive)
        self.parsed: Any = None
        self._body_limit = body_limit

    async def stream(self) -> AsyncGenerator[bytes, None]:
        declared, size = int(self.headers.get("content-length", 0)), 0
        async for chunk in super().stream():
            size += len(chunk)
            if max(declared, size) > self._body_limit:
                raise HTTPException(
                    413, f"This request's body may have at most {self._body_limit:,} bytes."
                )
            yield chunk

    async def json(self) -> Any:
        try:
            value = msgspec.json.decode((await self.body()).removeprefix(b"\xef\xbb\xbf"))
            msgspec.msgpack.encode(value)
        except (ValueError, OverflowError, RecursionError) as error:
            raise invalid(f"The body is not valid JSON: {error}", "body") from None
        if _depth(value) > _DEEPEST:
            raise invalid(f"The body is nested more than {_DEEPEST} deep.", "body")
        self.parsed = value
        return value


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [item for item in level if isinstance(item, dict | list)]:
        depth += 1
        level = [
            item for held in level for item in (held.values() if isinstance(held, dict) else held)
        ]
    return depth
