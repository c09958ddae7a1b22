"""A server's replicas, and which of them leads. Times are seconds by the database's clock."""

from uuid import UUID

from msgspec import Struct


class Replica(Struct, frozen=True, kw_only=True):
    id: UUID
    """New for each process."""
    host: str
    """As the other replicas reach it."""
    port: int
    agent_port: int
    expires_at: float = 0

    def url(self, scheme: str = "http", port: int | None = None) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{scheme}://{host}:{port or self.port}"


class Lease(Struct, kw_only=True):
    """The right to change runs. There is one row."""

    id: int = 1
    generation: int
    """Grows whenever the lease is taken. Each of the leader's transactions checks it."""
    holder: UUID
    expires_at: float
    is_draining: bool = False
    """No task starts, whoever leads."""


class Roster(Struct, frozen=True, kw_only=True):
    """The server as the database showed it at one moment."""

    replicas: tuple[Replica, ...] = ()
    leader: Replica | None = None
    generation: int = 0
    seconds_left: float = 0
    """Of the lease."""
    is_draining: bool = False


class Health(Struct, frozen=True, kw_only=True):
    roster: Roster
    agents: int
    running: int
    """Tasks and callbacks. Triggers do not count, since ending one costs nothing."""
    problems: tuple[str, ...]
