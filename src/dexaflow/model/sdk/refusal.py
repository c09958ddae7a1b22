"""How a task is told no."""

from enum import StrEnum
from typing import Any

from msgspec import Struct


class ErrorType(StrEnum):
    CONNECTION_NOT_FOUND = "CONNECTION_NOT_FOUND"
    VARIABLE_NOT_FOUND = "VARIABLE_NOT_FOUND"
    XCOM_NOT_FOUND = "XCOM_NOT_FOUND"
    ASSET_NOT_FOUND = "ASSET_NOT_FOUND"
    TASK_STORE_NOT_FOUND = "TASK_STORE_NOT_FOUND"
    ASSET_STORE_NOT_FOUND = "ASSET_STORE_NOT_FOUND"
    DAGRUN_ALREADY_EXISTS = "DAGRUN_ALREADY_EXISTS"
    PERMISSION_DENIED = "PERMISSION_DENIED"
    API_SERVER_ERROR = "API_SERVER_ERROR"


class ErrorResponse(Struct, frozen=True, tag=True):
    error: ErrorType
    detail: dict[str, Any] | None = None

    @property
    def raises(self) -> bool:
        """Whether it goes in a frame's `error`, which the SDK raises, and not in its `body`."""
        return self.error is ErrorType.API_SERVER_ERROR

    @staticmethod
    def rejection(message: str, status_code: int = 400) -> "ErrorResponse":
        """What a task on Airflow gets when the API server answers with an error status."""
        detail = {"status_code": status_code, "message": message, "detail": {"message": message}}
        return ErrorResponse(ErrorType.API_SERVER_ERROR, detail)
