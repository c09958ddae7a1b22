"""Who may use the API, and what they have done with it."""

from datetime import datetime
from enum import StrEnum
from hashlib import sha256
from uuid import UUID

from msgspec import Struct

ADMIN = "admin@dexaflow.local"
"""The first user."""


class Role(StrEnum):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    DEPLOYER = "deployer"
    ADMIN = "admin"

    def covers(self, other: "Role") -> bool:
        return _RANKS[self] >= _RANKS[other]


_RANKS = {role: rank for rank, role in enumerate(Role)}


class User(Struct, kw_only=True):
    username: str
    role: Role
    password_hash: str
    created_at: datetime


class Token(Struct, kw_only=True):
    id: str
    """A hash of the secret, which itself is never stored."""
    username: str
    name: str
    created_at: datetime
    expires_at: datetime


def token_id(secret: str) -> str:
    return sha256(secret.encode()).hexdigest()[:32]


class Favorite(Struct, frozen=True):
    dag_id: str
    username: str


class AuditEntry(Struct, kw_only=True):
    """One change that someone made. It outlasts what it names."""

    id: UUID
    at: datetime
    event: str
    owner: str
    dag_id: str | None = None
    run_id: str | None = None
    task_id: str | None = None
    try_id: UUID | None = None
    extra: str
    """What was asked for, as JSON, with secrets masked."""
