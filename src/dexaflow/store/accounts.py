"""Users and their tokens."""

from datetime import datetime

import sqlalchemy as sa

from dexaflow.model.access import Role, Token, User
from dexaflow.store.prepared import Prepared
from dexaflow.store.tables.access import token, user
from dexaflow.store.transaction import Transaction, record_from

_HOLDER = Prepared(
    sa.select(user, token.c.expires_at).join(token).where(token.c.id == sa.bindparam("id"))
)


def holder(tx: Transaction, token_id: str) -> tuple[User, datetime] | None:
    """Whose token it is, and when it expires."""
    rows = tx.rows(_HOLDER, {"id": token_id})
    return (record_from(User, rows[0]), rows[0][-1]) if rows else None


def admins(tx: Transaction) -> list[User]:
    return tx.all(User, user.select().where(user.c.role == Role.ADMIN))


def live_tokens(tx: Transaction, username: str | None, now: datetime) -> list[Token]:
    query = token.select().where(token.c.expires_at > now).order_by(token.c.created_at)
    return tx.all(Token, query if username is None else query.where(token.c.username == username))


def revoke(tx: Transaction, token_id: str) -> None:
    tx.write(token.delete().where(token.c.id == token_id))


def revoke_all(tx: Transaction, username: str) -> None:
    tx.write(token.delete().where(token.c.username == username))


def forget_expired(tx: Transaction, username: str, now: datetime) -> None:
    tx.write(token.delete().where(token.c.username == username, token.c.expires_at <= now))
