"""Keeps other sites that are open in the same browser from doing anything here."""

from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from dexaflow.api.routing import json_response

_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    # The UI shows our own pages in a frame.
    (b"x-frame-options", b"SAMEORIGIN"),
    (b"referrer-policy", b"same-origin"),
]


def is_foreign(headers: Headers) -> bool:
    """Whether a browser says that another site made the request. Another port is another site."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


class Guard:
    def __init__(self, app: ASGIApp, allowed_hosts: Collection[str] | None) -> None:
        self._app = app
        self._allowed_hosts = allowed_hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS]
            await send(message)

        await (self._refusal(scope) or self._app)(scope, receive, send_with_headers)
        return None

    def _refusal(self, scope: Scope) -> ASGIApp | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if self._allowed_hosts is not None and _name(host) not in self._allowed_hosts:
            names = ", ".join(self._allowed_hosts)
            return json_response({"detail": f"This server is not {host!r}. Use: {names}."}, 400)
        follows_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if is_foreign(headers) and not follows_link:
            return json_response({"detail": "Requests from other sites are refused."}, 403)
        return None


def _name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
