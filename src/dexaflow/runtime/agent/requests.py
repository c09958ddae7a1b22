"""The frames that a worker sends, and the requests of the SDK that the agent answers itself."""

from typing import Any
from uuid import UUID

from msgspec import Raw, Struct, ValidationError, msgpack

from dexaflow.model.sdk.reads import ReadRequest
from dexaflow.model.sdk.writes import Result, WriteRequest
from dexaflow.runtime.orders import NO_REQUEST, Notice

_ID_SIZES = {0xCC: 2, 0xCD: 3, 0xCE: 5}


class MaskSecret(Struct, frozen=True, tag=True):
    value: Any
    name: str | None = None


class SetExecutionTimeout(Struct, frozen=True, tag=True):
    timeout_seconds: float


class ResendLoggingFD(Struct, frozen=True, tag=True):
    pass


class Oversized(Struct, frozen=True):
    size: int


class Unreadable(Struct, frozen=True):
    reason: str


SdkRequest = (
    ReadRequest | WriteRequest | Result | MaskSecret | SetExecutionTimeout | ResendLoggingFD
)
Request = SdkRequest | Oversized | Unreadable


class Frame(Struct, frozen=True):
    id: int
    body: Request | Notice
    execution_id: UUID | None = None
    """Whose it is, in a worker that runs many triggers."""


class _SdkFrame(Struct, array_like=True):
    id: int
    body: Raw
    context_carrier: Any = None
    ti_id: UUID | None = None


class _Named(Struct):
    type: str = "?"


_frames = msgpack.Decoder(_SdkFrame)
_requests: msgpack.Decoder[SdkRequest] = msgpack.Decoder(SdkRequest)
_notices: msgpack.Decoder[Notice] = msgpack.Decoder(Notice)


def decode_frame(data: bytes, size: int) -> Frame:
    """Raises `DecodeError` for bytes that are no frame at all."""
    if len(data) < size:
        return Frame(
            msgpack.decode(data[1:][: _ID_SIZES.get(data[1], 1)], type=int), Oversized(size)
        )
    frame = _frames.decode(data)
    if frame.id == NO_REQUEST:
        return Frame(frame.id, _notices.decode(frame.body), frame.ti_id)
    try:
        return Frame(frame.id, _requests.decode(frame.body), frame.ti_id)
    except ValidationError as error:
        name = msgpack.decode(frame.body, type=_Named).type
        reason = f"Dexaflow cannot answer the request {name}: {error}."
        return Frame(frame.id, Unreadable(reason), frame.ti_id)
