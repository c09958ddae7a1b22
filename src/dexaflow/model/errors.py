"""The errors that a user can cause. Every way in shows them without a traceback of ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """Its message names the value, the rule that it breaks and the fix."""


class NotFoundError(UserError):
    """What was named does not exist."""


class ConflictError(UserError):
    """The request is well formed, but clashes with what exists."""


class NoAgentError(UserError):
    """No agent could be started for a codebase. A later attempt may find one."""


@contextmanager
def os_errors_as(failure: str) -> Iterator[None]:
    """An `OSError` becomes a `UserError`, such as "Cannot write a.zip: Permission denied"."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{failure}: {error.strerror}.") from None
