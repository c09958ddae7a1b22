"""What the engine is told about agents and their executions.

An event about an execution that the engine no longer wants changes nothing.
"""

from typing import Generic, TypeVar
from uuid import UUID

from msgspec import Struct

from dexaflow.model.protocol import Hello, Report, Returned
from dexaflow.model.run import Branch
from dexaflow.model.sdk.writes import SetRenderedMapIndex, SkipDownstreamTasks

T_co = TypeVar("T_co", covariant=True)


class Event(Struct, Generic[T_co], frozen=True):
    """Anything that the engine handles. The parameter is the type of its answer."""


class AgentJoined(Event[None], frozen=True):
    """An agent connected. What is committed to it and not among its executions never arrived."""

    hello: Hello


class AgentServes(Event[None], frozen=True):
    """The codebases whose work a connected agent can take, from now on."""

    agent_id: UUID
    codebases: frozenset[str]


class AgentLeft(Event[None], frozen=True):
    """Its connection is gone. It gets no new work, and keeps what it has."""

    agent_id: UUID


class AgentLost(Event[None], frozen=True):
    """It is dead, and so are its executions."""

    agent_id: UUID
    reason: str


class Answered(Event[None], frozen=True):
    """What came of an `Ask`."""

    returned: Returned


class MapLengthPushed(Struct, frozen=True):
    """The try's return value has this many items. That of a mapped instance counts as one."""

    length: int


class Reported(Event[None], frozen=True):
    """Something that an execution did, in the order in which it did them."""

    execution_id: UUID
    report: Report | MapLengthPushed | Branch | SkipDownstreamTasks | SetRenderedMapIndex
