"""The agents that are connected now: what they serve, and what is on its way to them."""

import logging
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from uuid import UUID

from msgspec import Raw

from dexaflow.executors.plane import Sender
from dexaflow.model.codebase import Codebase
from dexaflow.model.protocol import UNENCODABLE, Call, Returned, Serve, Start, ToAgent, Withdraw

log = logging.getLogger(__name__)


@dataclass
class Link:
    send: Sender
    hang_up: Callable[[], None]
    serves: Callable[[str], bool]
    outbox: list[ToAgent] = field(default_factory=list)
    takes_calls: bool = True


@dataclass
class _OpenCall:
    call: Call
    result: Future[Returned]
    agent_id: UUID | None = None


class Agents:
    """Messages wait in outboxes until `flush`, which follows a commit."""

    def __init__(self, on_unsendable: Callable[[Start, str], None]) -> None:
        self._on_unsendable = on_unsendable
        self.links: dict[UUID, Link] = {}
        self.codebases: dict[str, Codebase] = {}
        self._calls: dict[UUID, _OpenCall] = {}
        self._new_calls: deque[_OpenCall] = deque()

    def attach(self, agent_id: UUID, link: Link) -> None:
        self.detach(agent_id)
        self.links[agent_id] = link
        link.outbox.extend(Serve(it) for key, it in self.codebases.items() if link.serves(key))

    def detach(self, agent_id: UUID) -> None:
        self.links.pop(agent_id, None)
        for open_call in self._calls.values():
            if open_call.agent_id == agent_id:
                open_call.agent_id = None

    def hang_up(self) -> None:
        """Make every agent connect again, and repeat whatever has not been answered."""
        for agent_id, link in list(self.links.items()):
            self.detach(agent_id)
            link.hang_up()

    def serve(self, codebase: Codebase) -> None:
        self.codebases[codebase.key] = codebase
        self._tell_all(codebase.key, Serve(codebase))

    def withdraw(self, key: str) -> None:
        self.codebases.pop(key, None)
        self._tell_all(key, Withdraw(key))

    def tell(self, agent_id: UUID, message: ToAgent) -> None:
        if link := self.links.get(agent_id):
            link.outbox.append(message)

    def call(self, call: Call) -> Future[Returned]:
        """For any thread. The call waits until an agent serves its codebase."""
        open_call = _OpenCall(call, Future())
        self._new_calls.append(open_call)
        return open_call.result

    def codebase_of_call(self, call_id: UUID) -> str | None:
        open_call = self._calls.get(call_id)
        return open_call.call.codebase if open_call else None

    def returned(self, returned: Returned) -> None:
        open_call = self._calls.pop(returned.call_id, None)
        if open_call and open_call.result.set_running_or_notify_cancel():
            open_call.result.set_result(returned)

    def flush(self) -> None:
        while self._new_calls:
            open_call = self._new_calls.popleft()
            self._calls[open_call.call.id] = open_call
        for open_call in [it for it in self._calls.values() if it.agent_id is None]:
            if open_call.result.cancelled():
                del self._calls[open_call.call.id]
            elif agent_id := self._serving(open_call.call.codebase):
                open_call.agent_id = agent_id
                self.tell(agent_id, open_call.call)
        for link in self.links.values():
            if link.outbox:
                messages, link.outbox = link.outbox, []
                self._send(link, messages)

    def _send(self, link: Link, messages: list[ToAgent]) -> None:
        """A message that cannot be encoded must not take the others with it, nor go unanswered."""
        try:
            link.send(messages)
        except UNENCODABLE as error:
            if len(messages) > 1:
                for message in messages:
                    self._send(link, [message])
                return
            reason = f"Dexaflow cannot send this to a process: {error}"
            log.error("%s: %s", type(messages[0]).__name__, reason)
            if isinstance(messages[0], Call):
                self.returned(Returned(messages[0].id, Raw(), reason))
            elif isinstance(messages[0], Start):
                self._on_unsendable(messages[0], reason)

    def _serving(self, codebase: str) -> UUID | None:
        able = (key for key, it in self.links.items() if it.takes_calls and it.serves(codebase))
        return next(able, None) if codebase in self.codebases else None

    def _tell_all(self, codebase: str, message: ToAgent) -> None:
        for link in self.links.values():
            if link.serves(codebase):
                link.outbox.append(message)
