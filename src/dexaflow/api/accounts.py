"""Users, their passwords and their tokens.

A token is a random secret whose hash is in the store. Any process can therefore revoke one, and
every other process refuses it from then on.
"""

import os
import secrets
from datetime import UTC, datetime, timedelta
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from dexaflow.model.access import ADMIN, AuditEntry, Role, Token, User, token_id
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.ids import Ids
from dexaflow.store import Store, Transaction, accounts

LOGIN_LIFETIME = timedelta(hours=24)

# Argon2id at a cost that OWASP recommends. Above 32 MiB, glibc gives the memory back after use.
_hasher = PasswordHasher(time_cost=1, memory_cost=46 * 1024, parallelism=1)


def ensure_admin(store: Store) -> str | None:
    """Make the first user, if there is no admin. Returns a password that had to be generated."""
    with store.transaction() as tx:
        if accounts.admins(tx):
            return None
        given = os.environ.get("DEXAFLOW_ADMIN_PASSWORD")
        password = given or new_password()
        user = new_user(ADMIN, Role.ADMIN, password)
        tx.begin()
        # Another replica may have got there first.
        if accounts.admins(tx):
            return None
        tx.save(user)
        return None if given else password


def reset_password(store: Store, username: str = ADMIN, password: str | None = None) -> str:
    """Set a password, by default a generated one, and end every login and token of the user."""
    password = password or new_password()
    reset = new_user(username, Role.ADMIN, password)
    now = datetime.now(UTC)
    with store.transaction() as tx:
        tx.begin()
        if user := tx.get(User, username):
            reset.role, reset.created_at = user.role, user.created_at
        elif username != ADMIN:
            raise NotFoundError(f"There is no user {username!r}.")
        accounts.revoke_all(tx, username)
        entry = AuditEntry(
            id=Ids().new(now), at=now, event="reset_password", owner=username, extra="{}"
        )
        tx.save(reset, entry)
    return password


def new_password() -> str:
    return secrets.token_hex(10)


def new_user(username: str, role: Role, password: str) -> User:
    if not password:
        raise UserError("A password must not be empty.")
    hashed = _hasher.hash(password)
    return User(username=username, role=role, password_hash=hashed, created_at=datetime.now(UTC))


def knows_password(user: User | None, password: str) -> bool:
    """Takes as long when there is no such user, so that names cannot be probed."""
    try:
        _hasher.verify(user.password_hash if user else _decoy_hash(), password)
    except VerificationError:
        return False
    return user is not None


def issue_token(tx: Transaction, user: User, name: str, lifetime: timedelta) -> tuple[str, Token]:
    """The secret, which cannot be had again, and its record."""
    tx.begin()
    current = tx.get(User, user.username)
    if current is None or current.password_hash != user.password_hash:
        raise UserError("The account has just been changed. Log in again.")
    secret, now = f"dxf_{secrets.token_urlsafe(32)}", datetime.now(UTC)
    token = Token(
        id=token_id(secret),
        username=user.username,
        name=name,
        created_at=now,
        expires_at=now + lifetime,
    )
    accounts.forget_expired(tx, user.username, now)
    tx.save(token)
    return secret, token


@cache
def _decoy_hash() -> str:
    return _hasher.hash(new_password())
