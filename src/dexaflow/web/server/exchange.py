"""Passes one HTTP request on to the leader, and its answer back."""

import asyncio
from http import HTTPStatus

import httpx2
from starlette.requests import ClientDisconnect, Request
from starlette.types import Receive, Scope, Send

from dexaflow.api.routing import json_response
from dexaflow.model.leadership import Replica
from dexaflow.scheduler.leadership import Leadership

_OF_ONE_HOP = (b"connection", b"keep-alive", b"transfer-encoding", b"expect", b"upgrade", b"date")
_LOOK_SECONDS = 0.2
_IN_DOUBT = "The server's leader changed during this request, which may or may not have held."


class Exchange:
    def __init__(self, leadership: Leadership) -> None:
        self._leadership = leadership
        # Replicas speak plain HTTP, so no certificates are loaded. An idle connection is dropped
        # here before the leader would drop it under a request.
        self._transport = httpx2.AsyncHTTPTransport(
            verify=False, limits=httpx2.Limits(max_connections=None, keepalive_expiry=2)
        )

    async def pass_on(self, leader: Replica, scope: Scope, receive: Receive, send: Send) -> bool:
        """False if it is safe to try again: the request never left, or changes nothing."""
        is_read = scope["method"] in ("GET", "HEAD")
        target = scope["raw_path"] + (b"?" + query if (query := scope["query_string"]) else b"")
        request = httpx2.Request(
            scope["method"],
            leader.url(),
            headers=_end_to_end(scope["headers"]),
            content=None if is_read else Request(scope, receive).stream(),
            extensions={"target": target, "timeout": {"connect": 2.0, "read": 120.0}},
        )
        try:
            response = await self._while_it_leads(leader, request)
        except (httpx2.ConnectError, httpx2.ConnectTimeout):
            return False
        except (httpx2.TransportError, ClientDisconnect):
            if not is_read:
                in_doubt = json_response({"detail": _IN_DOUBT}, HTTPStatus.SERVICE_UNAVAILABLE)
                await in_doubt(scope, receive, send)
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
            while not (await asyncio.wait([answer], timeout=_LOOK_SECONDS))[0]:
                if (now := self._leadership.roster.leader) and now.id != leader.id:
                    raise httpx2.ReadError("It no longer leads.")
            return answer.result()
        finally:
            answer.cancel()


def _end_to_end(headers: list[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [(name, value) for name, value in headers if name.lower() not in _OF_ONE_HOP]
