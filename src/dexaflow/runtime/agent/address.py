"""How an agent finds its control plane, and what it can do before it has."""

from pathlib import Path
from typing import Self
from uuid import UUID

from msgspec import DecodeError, Struct, json

from dexaflow.model.codebase import Codebase
from dexaflow.model.disk import replacing
from dexaflow.model.settings import Settings


class HeadStart(Struct, frozen=True):
    """The codebase that is likely to be served first."""

    codebase: Codebase
    settings: Settings


class _InFile(Struct, frozen=True):
    def write(self, path: Path) -> None:
        with replacing(path, is_private=True) as draft:
            draft.write_bytes(json.encode(self))

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            return json.decode(path.read_bytes(), type=cls)
        except (OSError, DecodeError):
            return None


class Address(_InFile, frozen=True):
    """It is read before each connection, since a restarted control plane has a new one."""

    url: str
    token: str
    agent_id: UUID
    """The agent that is expected."""
    pid: int | None = None
    stands_by_for: int | None = None
    """The process that started it ahead of need. There is no `url` yet."""


class Successors(_InFile, frozen=True):
    """A server's other replicas, one of which leads if the agent's own no longer does."""

    urls: tuple[str, ...]
    token: str
