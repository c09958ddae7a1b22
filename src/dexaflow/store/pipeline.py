"""Writes that PostgreSQL works through while their sender goes on."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

import sqlalchemy as sa

from dexaflow.store.prepared import Plan, Values, raise_named


class Pipeline:
    """The error of one write is raised by a later call."""

    def __init__(self) -> None:
        self.failure: Exception | None = None
        self._connection: sa.Connection | None = None
        self._mode = ExitStack()

    def send(self, connection: sa.Connection, plan: Plan, each: Sequence[Values]) -> None:
        with self._noting_failure(connection):
            if not self._connection:
                self._connection = connection
                self._mode.enter_context(connection.connection.pipeline())
            plan.execute(connection.connection.cursor(), each)

    def catch_up(self) -> None:
        """Wait until all that was sent is done."""
        if connection := self._connection:
            with self._noting_failure(connection):
                self._leave()

    def _leave(self) -> None:
        self._connection = None
        self._mode.close()

    @contextmanager
    def _noting_failure(self, connection: sa.Connection) -> Iterator[None]:
        driver_error = connection.dialect.loaded_dbapi.Error
        try:
            yield
        except driver_error as error:
            # The writes that follow a failed one only say that they were not tried.
            with suppress(driver_error):
                self._leave()
            try:
                raise_named(connection, error)
            except Exception as named:
                self.failure = self.failure or named
                raise
