"""Declaring operations. Each states the role that it needs, and is refused to anyone else."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import cached_property, partial, partialmethod
from typing import Any, TypeVar

import anyio
import msgspec
from anyio.lowlevel import RunVar
from fastapi import HTTPException, Request, Response
from fastapi.routing import APIRoute
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from dexaflow.api.arguments import Arguments
from dexaflow.api.authentication import authenticate, require
from dexaflow.api.call import Call
from dexaflow.api.inputs import JsonRequest
from dexaflow.api.services import Services
from dexaflow.model.access import Role
from dexaflow.web.login import to_login, wants_page

T = TypeVar("T")
Handler = Callable[..., Any]
H = TypeVar("H", bound=Handler)
_RequestHandler = Callable[[Request], Coroutine[Any, Any, Response]]

PUBLIC = None
"""In place of a role, for what needs no login."""

NDJSON = "application/x-ndjson"

BODY_LIMIT = 16 << 20
_PUBLIC_BODY_LIMIT = 16 << 10

# Reads and writes have threads of their own, so that a slow commit holds up no read. Together
# they are fewer than the store's connections, so that the scheduler never waits for one.
_THREADS = 6
_READERS: RunVar[anyio.CapacityLimiter] = RunVar("readers")
_WRITERS: RunVar[anyio.CapacityLimiter] = RunVar("writers")


class _IndexConvertor(StringConvertor):
    regex = "-?[0-9]+"


# With `{map_index:index}` in a path, it does not matter whether `/tries` is declared before it.
register_url_convertor("index", _IndexConvertor())


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    role: Role | None
    handler: Handler
    """Takes a `Call`, then parameters as FastAPI reads them. Returns JSON or a `Response`."""
    status: int = 200
    body_limit: int = BODY_LIMIT

    @property
    def is_api(self) -> bool:
        return self.path.startswith(("/api/", "/ui/"))

    @cached_property
    def is_plain_read(self) -> bool:
        """It has no body, so one visit to a thread can check the token and then answer."""
        is_async = inspect.iscoroutinefunction(self.handler)
        return self.method == "GET" and self.is_api and not is_async


class Routes:
    """Operations under one prefix. The first that matches a request takes it."""

    def __init__(self, prefix: str = "") -> None:
        self.operations: list[Operation] = []
        self._prefix = prefix

    def add(
        self,
        method: str,
        path: str,
        role: Role | None,
        *,
        status: int = 200,
        body_limit: int = BODY_LIMIT,
    ) -> Callable[[H], H]:
        def declare(handler: H) -> H:
            limit = _PUBLIC_BODY_LIMIT if role is PUBLIC else body_limit
            self.operations.append(
                Operation(method, self._prefix + path, role, handler, status, limit)
            )
            return handler

        return declare

    get = partialmethod(add, "GET")
    post = partialmethod(add, "POST")
    put = partialmethod(add, "PUT")
    patch = partialmethod(add, "PATCH")
    delete = partialmethod(add, "DELETE")


class OperationRoute(Route):
    """FastAPI takes 2 ms to prepare an operation, so each is prepared at its first request."""

    def __init__(self, services: Services, operation: Operation) -> None:
        super().__init__(operation.path, operation.handler, methods=[operation.method])
        self.operation = operation
        self.app = self._serve
        self._services = services

    @cached_property
    def prepared(self) -> APIRoute:
        return _PreparedRoute(self._services, self.operation)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.prepared.app(scope, receive, send)


class _PreparedRoute(APIRoute):
    def __init__(self, services: Services, operation: Operation) -> None:
        self._operation = operation
        self._services = services
        super().__init__(
            operation.path,
            _endpoint(operation),
            methods=[operation.method],
            name=operation.handler.__name__,
        )

    def get_route_handler(self) -> _RequestHandler:
        dependants = (self.dependant, *self.dependant.dependencies)
        self._parameters = {field.alias for each in dependants for field in each.query_params}
        if self._operation.is_plain_read:
            return partial(self._read, Arguments(self.dependant))
        return partial(self._handle, super().get_route_handler())

    async def _read(self, arguments: Arguments, request: Request) -> Response:
        operation, call = self._operation, self._call(request)

        def answer() -> Any:
            _admit(call, operation.role)
            return operation.handler(call, **arguments.of(call.request))

        return _response(operation, call, await in_thread(call, answer))

    async def _handle(self, validate_and_answer: _RequestHandler, request: Request) -> Response:
        operation = self._operation
        call = request.state.call = self._call(request)
        # Before FastAPI's handler, so that a stranger's body is never read.
        if operation.role is not PUBLIC:
            try:
                await in_thread(call, partial(_admit, call, operation.role))
            except HTTPException:
                if wants_page(request) and not operation.is_api and not hasattr(call, "user"):
                    return to_login(request)
                raise
        return await validate_and_answer(call.request)

    def _call(self, request: Request) -> Call:
        limited = JsonRequest(request, self._operation.body_limit)
        return Call(self._services, limited, self.name, self._parameters)


def _admit(call: Call, role: Role | None) -> None:
    if role is not PUBLIC:
        call.user = authenticate(call.tx, call.request, call.services.owner_secret)
        require(call.user, role)


async def in_thread(call: Call, work: Callable[[], T], *, waits: bool = False) -> T:
    """`waits` is for work that waits on the scheduler."""

    def run() -> T:
        try:
            return work()
        finally:
            call.release()

    lane = _WRITERS if waits else _READERS
    if (limiter := lane.get(None)) is None:
        lane.set(limiter := anyio.CapacityLimiter(_THREADS))
    return await anyio.to_thread.run_sync(run, limiter=limiter)


def json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def _response(operation: Operation, call: Call, answer: Any) -> Response:
    if isinstance(answer, Response):
        return answer
    is_empty = operation.status == 204
    response = Response(None, 204) if is_empty else json_response(answer, operation.status)
    response.background = call.afterwards
    return response


def _endpoint(operation: Operation) -> Callable[..., Awaitable[Response]]:
    handler, waits = operation.handler, operation.method != "GET"
    is_async = inspect.iscoroutinefunction(handler)

    async def endpoint(call: Request, **arguments: Any) -> Response:
        own: Call = call.state.call
        work = partial(handler, own, **arguments)
        answer = await (work() if is_async else in_thread(own, work, waits=waits))
        return _response(operation, own, answer)

    # FastAPI reads the handler's own parameters, and passes the request in place of the call.
    first, *rest = inspect.signature(handler).parameters.values()
    parameters = [first.replace(name="call", annotation=Request), *rest]
    endpoint.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return endpoint
