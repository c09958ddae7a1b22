"""Any replica answers any request: one that needs the scheduler is passed on to the leader."""

import asyncio
import time
from collections.abc import Callable
from functools import cached_property
from http import HTTPStatus
from typing import TYPE_CHECKING

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dexaflow.api.routing import json_response
from dexaflow.scheduler.leadership import LEASE_SECONDS, Leadership, NotLeaderError
from dexaflow.web.login import LOGIN_PATH

if TYPE_CHECKING:
    from dexaflow.web.server.exchange import Exchange

_FORWARDED = b"x-dexaflow-forwarded"
_LOGINS = ("/auth/token", "/auth/token/cli", LOGIN_PATH)
_PATIENCE_SECONDS = 3 * LEASE_SECONDS
_LOOK_SECONDS = 0.05


class Forwarding:
    def __init__(self, app: ASGIApp, leadership: Leadership, is_open: Callable[[], bool]) -> None:
        """`is_open` says whether this replica's own scheduler takes commands."""
        self._app = app
        self._leadership = leadership
        self._is_open = is_open

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or self._is_open() or scope["path"] in _LOGINS:
            return await self._app(scope, receive, send)
        if scope["method"] in ("GET", "HEAD"):
            # The leader alone has the last second of a log, and knows how its scheduler is.
            is_fresher = "/logs" in scope["path"] or scope["path"].endswith("/health")
            if is_fresher and await self._forward(scope, receive, send, patience=0):
                return None
            if await self._read_here(scope, receive, send):
                return None
        if not await self._forward(scope, receive, send, _PATIENCE_SECONDS):
            refusal = {"detail": str(NotLeaderError())}
            await json_response(refusal, HTTPStatus.SERVICE_UNAVAILABLE)(scope, receive, send)
        return None

    async def _read_here(self, scope: Scope, receive: Receive, send: Send) -> bool:
        """False, with nothing sent, if it turns out to need the scheduler."""
        is_answered = True

        async def send_unless_unavailable(message: Message) -> None:
            nonlocal is_answered
            if message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE:
                is_answered = False
            if is_answered:
                await send(message)

        await self._app(dict(scope), receive, send_unless_unavailable)
        return is_answered

    async def _forward(self, scope: Scope, receive: Receive, send: Send, patience: float) -> bool:
        """Waits for a leader. False, with nothing sent, if none took the request."""
        leadership, deadline = self._leadership, time.monotonic() + patience
        was_forwarded = any(name == _FORWARDED for name, _ in scope["headers"])
        marked = {**scope, "headers": [*scope["headers"], (_FORWARDED, b"1")]}
        while not self._is_open():
            if (leader := leadership.other_leader) and not was_forwarded:
                if await self._exchange.pass_on(leader, marked, receive, send):
                    return True
            elif was_forwarded and not leadership.is_leading:
                return False
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(_LOOK_SECONDS)
        await self._app(scope, receive, send)
        return True

    @cached_property
    def _exchange(self) -> "Exchange":
        """A replica that always leads is spared the memory of an HTTP client."""
        from dexaflow.web.server.exchange import Exchange

        return Exchange(self._leadership)
