"""The control plane's end of agents' connections, wherever those agents run."""

import asyncio
import hmac
import logging
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from uuid import UUID

from msgspec import DecodeError, msgpack
from websockets.asyncio.connection import broadcast
from websockets.asyncio.server import Server, ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from dexaflow.executors.plane import ControlPlane
from dexaflow.model.protocol import DISMISSED, VERSION, FromAgent, Hello, ToAgent

_HELLO_SECONDS = 30.0

_log = logging.getLogger(__name__)
_library_log = logging.getLogger(f"{__name__}.websockets")
_library_log.setLevel(logging.ERROR)
_encoder = msgpack.Encoder()
_decoder = msgpack.Decoder(list[FromAgent])


def _token_in(request: Request) -> str:
    return "".join(request.headers.get_all("Authorization")).removeprefix("Bearer ")


class Gateway:
    def __init__(
        self,
        plane: ControlPlane,
        token: str,
        expects: Callable[[UUID], bool],
        serves: Callable[[UUID, str], bool] = lambda _agent, _codebase: True,
    ) -> None:
        self.greeted: set[UUID] = set()
        """The agents that have connected at least once."""
        self._plane = plane
        self._token = token.encode()
        self._expects = expects
        self._serves = serves
        self._connections: dict[UUID, ServerConnection] = {}
        self._server: Server | None = None

    async def listen(self, listener: socket.socket, ping_seconds: float | None = None) -> None:
        """Only pings tell that an agent on another machine has vanished."""
        self._server = await serve(
            self._converse,
            sock=listener,
            process_request=self._check_token,
            compression=None,
            max_size=None,
            ping_interval=ping_seconds,
            close_timeout=1,
            logger=_library_log,
        )

    async def close(self) -> None:
        if self._server:
            self._server.close()
            await self._server.wait_closed()

    @property
    def connected(self) -> set[UUID]:
        return set(self._connections)

    def is_connected(self, agent_id: UUID) -> bool:
        return agent_id in self._connections

    async def dismiss(self, agent_id: UUID) -> None:
        if connection := self._connections.pop(agent_id, None):
            self._plane.disconnected(agent_id)
            await connection.close(DISMISSED)

    async def see_off(self, agent_id: UUID) -> None:
        """Of a dead agent: hear its last messages, and then no more."""
        if connection := self._connections.get(agent_id):
            with suppress(TimeoutError):
                await asyncio.wait_for(connection.wait_closed(), 1)
            await asyncio.sleep(0)
            self._drop(agent_id)

    def _admits(self, token: str, agent_id: UUID | None = None) -> bool:
        """Asked before the handshake, and again once the agent has said which it is."""
        return hmac.compare_digest(token.encode(errors="replace"), self._token)

    def _check_token(self, connection: ServerConnection, request: Request) -> Response | None:
        if self._admits(_token_in(request)):
            return None
        return connection.respond(HTTPStatus.UNAUTHORIZED, "This port is for Dexaflow's agents.\n")

    async def _converse(self, connection: ServerConnection) -> None:
        try:
            hello, *_ = _decoder.decode(
                await asyncio.wait_for(connection.recv(decode=False), _HELLO_SECONDS)
            )
            assert connection.request
            token = _token_in(connection.request)
            if not isinstance(hello, Hello) or hello.version != VERSION:
                await connection.close(CloseCode.PROTOCOL_ERROR, f"Expected version {VERSION}.")
            elif not (self._admits(token, hello.agent_id) and self._expects(hello.agent_id)):
                await connection.close(CloseCode.POLICY_VIOLATION, "This agent was given up.")
            else:
                await self._relay(hello, connection)
        except DecodeError as error:
            _log.error("An agent sent a message that cannot be read: %s", error)
        except (ConnectionClosed, TimeoutError):
            pass

    async def _relay(self, hello: Hello, connection: ServerConnection) -> None:
        def send(messages: Sequence[ToAgent]) -> None:
            # Unlike `connection.send`, this does not wait.
            broadcast([connection], _encoder.encode(messages))

        def hang_up() -> None:
            if self._connections.get(agent_id) is connection:
                del self._connections[agent_id]
            connection.transport.abort()

        agent_id = hello.agent_id
        self._drop(agent_id)
        self.greeted.add(agent_id)
        self._connections[agent_id] = connection
        self._plane.connected(hello, send, hang_up, partial(self._serves, agent_id))
        try:
            while True:
                data = await connection.recv(decode=False)
                if self._connections.get(agent_id) is not connection:
                    return
                self._plane.received(agent_id, _decoder.decode(data))
        finally:
            if self._connections.get(agent_id) is connection:
                self._drop(agent_id)

    def _drop(self, agent_id: UUID) -> None:
        if connection := self._connections.pop(agent_id, None):
            connection.transport.abort()
            self._plane.disconnected(agent_id)
