"""A store in memory, for runs that nobody will look back on."""

import secrets

import sqlalchemy as sa

from dexaflow.store.database import Store


class ScratchStore(Store):
    """It has one connection, so threads must take turns. Emptying it is cheaper than a new one."""

    def __init__(self) -> None:
        super().__init__(
            "sqlite://",
            [secrets.token_hex()],
            poolclass=sa.StaticPool,
            connect_args={"check_same_thread": False},
        )
        self.migrate()
        self._database = self._engine.raw_connection().driver_connection
        assert self._database
        self._pristine: bytes = self._database.serialize()

    def empty(self) -> None:
        assert self._database
        self._database.deserialize(self._pristine)
