"""Requests to one control plane.

It stands on the standard library's client, since importing any other would take most of the time
that a command has to start in.
"""

import shlex
import ssl
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http import HTTPStatus
from http.client import HTTPException, HTTPResponse
from itertools import islice
from typing import IO, Any
from urllib.parse import quote, urlencode, urlsplit

from msgspec import DecodeError, json

from dexaflow.model.access import token_id
from dexaflow.model.errors import ConflictError, NotFoundError, UserError

_TIMEOUT_SECONDS = 90
_PAGE = 100
_JSON = "application/json"


class UnavailableError(UserError):
    """The server was not reached, or cannot act just now. Trying again may help."""


class LoginError(UserError):
    """There is no credential, or the server no longer takes it."""


class Client:
    """In a path, each `{}` takes one of the `parts` that follow it, quoted.

    Further keywords are the query: a list repeats its key, and `None` leaves it out.
    """

    def __init__(self, url: str, token: str | None, name: str | None = None) -> None:
        if token and not (token.isascii() and token.isprintable()):
            raise LoginError("The token holds characters that no token has. Copy it again.")
        self.url = url
        self.name = name or url
        self._token = token
        # With no handler for redirects, a token goes nowhere but to `url`.
        self._opener = urllib.request.OpenerDirector()
        if url.startswith("https:"):
            self._opener.add_handler(urllib.request.ProxyHandler())
            self._opener.add_handler(urllib.request.HTTPSHandler())
        else:
            self._opener.add_handler(urllib.request.HTTPHandler())

    @property
    def token_id(self) -> str:
        return token_id(self._token or "")

    def get(self, path: str, /, *parts: object, **query: Any) -> Any:
        return self.send("GET", path, *parts, **query)

    def post(self, path: str, /, *parts: object, body: Any = None, **query: Any) -> Any:
        return self.send("POST", path, *parts, body=body, **query)

    def put(self, path: str, /, *parts: object, body: Any = None, **query: Any) -> Any:
        return self.send("PUT", path, *parts, body=body, **query)

    def patch(self, path: str, /, *parts: object, body: Any = None, **query: Any) -> Any:
        return self.send("PATCH", path, *parts, body=body, **query)

    def delete(self, path: str, /, *parts: object, **query: Any) -> Any:
        return self.send("DELETE", path, *parts, **query)

    def send(
        self, method: str, path: str, /, *parts: object, body: Any = None, **query: Any
    ) -> Any:
        """The answer's JSON, or `None` if it has no body."""
        data = None if body is None else json.encode(body)
        with self.open(method, locate(path, *parts, **query), data) as response:
            content = response.read()
        return self.decode(content) if content else None

    def each(
        self, key: str, path: str, /, *parts: object, limit: int | None = None, **query: Any
    ) -> Iterator[Any]:
        """The items of a collection, which lie under `key`. Pages are fetched as needed."""

        def items() -> Iterator[Any]:
            offset, size = 0, min(limit or _PAGE, _PAGE)
            while True:
                page = self.get(path, *parts, limit=size, offset=offset, **query)
                yield from page[key]
                offset += len(page[key])
                if not page[key] or offset >= page["total_entries"]:
                    return

        return islice(items(), limit)

    @contextmanager
    def open(
        self,
        method: str,
        location: str,
        data: bytes | IO[bytes] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Iterator[HTTPResponse]:
        """For what is not one JSON value, such as a stream of lines or a bundle."""
        sent = {"Accept": _JSON, "Content-Type": _JSON, **(headers or {})}
        if self._token:
            sent["Authorization"] = f"Bearer {self._token}"
        request = urllib.request.Request(self.url + location, data, sent, method=method)
        try:
            response = self._opener.open(request, timeout=_TIMEOUT_SECONDS)
        except (OSError, HTTPException) as error:
            raise self._unreachable(error) from None
        with response:
            try:
                if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                    raise self._refusal(response)
                yield response
            except (ConnectionResetError, TimeoutError, ssl.SSLError, HTTPException) as error:
                raise self._unreachable(error) from None

    def decode(self, content: bytes, kind: Any = Any) -> Any:
        try:
            return json.decode(content, type=kind)
        except DecodeError as error:
            path = urlsplit(self.url).path
            hint = f" If it was copied from a browser, leave out {path}." if path else ""
            raise UserError(
                f"{self.url} does not answer as this version of Dexaflow does: {error}.{hint}"
            ) from None

    def _unreachable(self, error: Exception) -> UnavailableError:
        cause = getattr(error, "reason", error)
        if isinstance(cause, ssl.SSLCertVerificationError):
            return UnavailableError(
                f"The certificate of {self.url} is not trusted: {cause.verify_message}. "
                "If your own authority signed it, set SSL_CERT_FILE to that one's certificate."
            )
        words = getattr(cause, "strerror", None) or cause
        return UnavailableError(f"Cannot reach {self.url}: {words}. Is the server running there?")

    def _refusal(self, response: HTTPResponse) -> UserError:
        detail = _detail(response.read())
        # Airflow's API answers a token that it does not know with 403.
        if response.status == HTTPStatus.UNAUTHORIZED or detail == "Invalid JWT token":
            return self._login_error(detail)
        if elsewhere := response.headers.get("Location"):
            detail = f"{self.url} redirects to {elsewhere}. Give the target the URL that answers."
        message = detail or f"{self.url} answered {response.status} {response.reason}."
        return _ERRORS.get(response.status, UserError)(message)

    def _login_error(self, detail: str | None) -> LoginError:
        fix = f"Run `dexaflow auth login --target {shlex.quote(self.name)}`, or set DEXAFLOW_TOKEN."
        if self._token:
            return LoginError(
                f"{self.name} refuses your token: it has expired, was revoked, "
                f"or is for another server. {fix}"
            )
        if detail in (None, "Not authenticated"):
            return LoginError(f"You are not logged in to {self.name}. {fix}")
        return LoginError(detail)


_ERRORS: dict[int, type[UserError]] = {
    HTTPStatus.NOT_FOUND: NotFoundError,
    HTTPStatus.CONFLICT: ConflictError,
    HTTPStatus.BAD_GATEWAY: UnavailableError,
    HTTPStatus.SERVICE_UNAVAILABLE: UnavailableError,
    HTTPStatus.GATEWAY_TIMEOUT: UnavailableError,
}


def locate(path: str, /, *parts: object, **query: Any) -> str:
    """The path and the query, as `Client.open` takes them."""
    quoted = (quote(str(part), safe="", errors="replace") for part in parts)
    pairs = [
        (name, str(item).lower() if isinstance(item, bool) else item)
        for name, value in query.items()
        for item in (value if isinstance(value, list | tuple | set) else [value])
        if item is not None
    ]
    return path.format(*quoted) + (f"?{urlencode(pairs, errors='replace')}" if pairs else "")


def _detail(content: bytes) -> str | None:
    """The words in any of Airflow's shapes of error."""
    try:
        body = json.decode(content)
    except DecodeError:
        return None
    match body:
        case {"detail": str(text) | {"message": str(text)} | {"reason": str(text)}}:
            return text
        case {"detail": [*problems]}:
            return "\n".join(map(_problem, problems))
    return None


def _problem(problem: object) -> str:
    match problem:
        case {"loc": [_, *place], "msg": str(text)} if place:
            return f"{'.'.join(map(str, place))}: {text}"
        case {"msg": str(text)}:
            return text
    return str(problem)
