"""What the store keeps of an agent, so that a repeated write gets its first answer."""

from uuid import UUID

from msgspec import Struct

from dexaflow.model.sdk.refusal import ErrorResponse


class Agent(Struct, kw_only=True):
    id: UUID
    hostname: str
    last_seq: int = 0
    """The last of its writes that has taken effect."""


class Refusal(Struct, kw_only=True):
    agent_id: UUID
    seq: int
    error: ErrorResponse
