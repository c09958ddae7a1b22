"""Any replica answers any request: one that needs the scheduler is passed on to the leader."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dexaflow.api.routing import json_response
from dexaflow.model.leadership import Replica
from dexaflow.scheduler.leadership import LEASE_SECONDS, Leadership, NotLeaderError
from dexaflow.web.login import LOGIN_PATH

_FORWARDED = b"x-dexaflow-forwarded"
_OF_ONE_HOP = (b"connection", b"keep-alive", b"transfer-encoding", b"expect", b"upgrade", b"date")
_LOGINS = ("/auth/token", "/auth/token/cli", LOGIN_PATH)
_PATIENCE_SECONDS = 3 * LEASE_SECONDS
_LOOK_SECONDS = 0.05
_IN_DOUBT = "The server's leader changed during this request, which may or may not have held."


class Forwarding:
    def __init__(self, app: ASGIApp, leadership: Leadership, is_open: Callable[[], bool]) -> None:
        """`is_open` says whether this replica's own scheduler takes commands."""
        self._app = app
        self._leadership = leadership
        self._is_open = is_open
        # Replicas speak plain HTTP, so no certificates are loaded. An idle connection is dropped
        # here before the leader would drop it under a request.
        self._transport = httpx2.AsyncHTTPTransport(
            verify=False, limits=httpx2.Limits(max_connections=None, keepalive_expiry=2)
        )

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
            await _unavailable(str(NotLeaderError()))(scope, receive, send)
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
        while not self._is_open():
            if (leader := leadership.other_leader) and not was_forwarded:
                if await self._exchange(leader, scope, receive, send):
                    return True
            elif was_forwarded and not leadership.is_leading:
                return False
            if time.monotonic() >= deadline:
                return False
            await asyncio.sleep(_LOOK_SECONDS)
        await self._app(scope, receive, send)
        return True

    async def _exchange(self, leader: Replica, scope: Scope, receive: Receive, send: Send) -> bool:
        """False if it is safe to try again: the request never left, or changes nothing."""
        is_read = scope["method"] in ("GET", "HEAD")
        target = scope["raw_path"] + (b"?" + query if (query := scope["query_string"]) else b"")
        request = httpx2.Request(
            scope["method"],
            leader.url(),
            headers=[*_end_to_end(scope["headers"]), (_FORWARDED, b"1")],
            content=None if is_read else Request(scope, receive).stream(),
            extensions={"target": target, "timeout": {"connect": 2.0, "read": 120.0}},
        )
        try:
            response = await self._while_it_leads(leader, request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            return False
        except (httpx2.TransportError, ClientDisconnect):
            if not is_read:
                await _unavailable(_IN_DOUBT)(scope, receive, send)
            return not is_read
        try:
            headers = _end_to_end(response.headers.raw)
            await send(
                {"type": "http.response.start", "status": response.status_code, "headers": headers}
            )
            async for block in response.aiter_raw():
                await send({"type": "http.response.body", "body": block, "more_body": True})
            await send({"type": "http.response.body"})
        finally:
            await response.aclose()
        return True

    async def _while_it_leads(self, leader: Replica, request: httpx2.Request) -> httpx2.Response:
        """One that has frozen would never answer."""
        answer = asyncio.ensure_future(self._transport.handle_async_request(request))
        try:
            while not (await asyncio.wait([answer], timeout=4 * _LOOK_SECONDS))[0]:
                if (now := self._leadership.roster.leader) and now.id != leader.id:
                    raise httpx2.ReadError("It no longer leads.")
            return answer.result()
        finally:
            answer.cancel()


def _end_to_end(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _OF_ONE_HOP]


def _unavailable(detail: str) -> ASGIApp:
    return json_response({"detail": detail}, HTTPStatus.SERVICE_UNAVAILABLE)
