"""Errors, in Airflow's shapes and with its statuses."""

from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError

from dexaflow.api.routing import json_response
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.store import StoreError

_STATUSES = {NotFoundError: 404, ConflictError: 409, StoreError: 503}


def status_of(error: UserError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)


def explain_errors(app: FastAPI) -> None:
    @app.exception_handler(UserError)
    async def refused(_: Request, error: UserError) -> Response:
        return json_response({"detail": str(error)}, status_of(error))

    @app.exception_handler(RequestValidationError)
    async def malformed(_: Request, error: RequestValidationError) -> Response:
        # Not the input itself, which may be long, or a password.
        problems: list[dict[str, Any]] = [
            {key: problem[key] for key in ("type", "loc", "msg")} for problem in error.errors()
        ]
        return json_response({"detail": problems}, 422)

    @app.exception_handler(Exception)
    async def failed(_: Request, __: Exception) -> Response:
        return json_response({"detail": "Internal server error. The server's log has it."}, 500)
