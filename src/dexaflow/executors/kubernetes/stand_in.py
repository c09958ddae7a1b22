"""Fails the work that waits for a codebase whose pods do not start, and tells it why."""

import asyncio
import itertools
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

from msgspec import Raw

from dexaflow.executors.plane import ControlPlane
from dexaflow.model.codebase import AgentKind
from dexaflow.model.protocol import (
    Call,
    Exited,
    FromAgent,
    Hello,
    Returned,
    Start,
    TaskWork,
    ToAgent,
    TriggerWork,
    Write,
)

_SLOTS = 1000
_MOST_SECONDS = 1.0


async def fail_waiting_work(
    plane: ControlPlane, agent_kind: AgentKind, cause: str, *, only_calls: bool = False
) -> None:
    """By taking it as an agent would, so that retries and callbacks follow their usual rules.

    It leaves as the last of the waiting tasks fails, so that a retry gets the chance of a new pod.
    Triggers are left unanswered, and so go on waiting for a real agent.
    """
    agent_id, numbers, has_left = uuid4(), itertools.count(1), asyncio.Event()
    waiting = sum(demand.waiting for demand in plane.demands() if demand.agent_kind == agent_kind)

    def answer(messages: Sequence[ToAgent]) -> None:
        nonlocal waiting
        replies: list[FromAgent] = []
        for message in messages:
            if isinstance(message, Call):
                replies.append(Returned(message.id, Raw(), cause, was_run=False))
            elif isinstance(message, Start) and not isinstance(message.work, TriggerWork):
                waiting -= isinstance(message.work, TaskWork)
                exited = Exited(datetime.now(UTC), failure=cause)
                replies.append(Write(next(numbers), message.execution_id, exited))
        plane.received(agent_id, replies)
        if waiting <= 0:
            leave()

    def leave() -> None:
        plane.lost(agent_id, cause)
        has_left.set()

    def send(messages: Sequence[ToAgent]) -> None:
        asyncio.get_running_loop().call_soon(answer, messages)

    slots = 0 if only_calls else _SLOTS
    hello = Hello(agent_id=agent_id, slots=slots, hostname="", unixname="", pod=agent_kind.pod)
    plane.connected(hello, send, lambda: None, lambda key: key == agent_kind.codebase)
    try:
        await asyncio.wait_for(has_left.wait(), _MOST_SECONDS)
    except TimeoutError:
        leave()
