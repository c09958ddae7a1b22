"""Who a request is from."""

from datetime import UTC, datetime

from fastapi import HTTPException, Request

from dexaflow.model.access import Role, User, token_id
from dexaflow.store import Transaction, accounts

COOKIE = "_token"


def secret_of(request: Request) -> str | None:
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    return bearer.strip() if scheme.lower() == "bearer" else request.cookies.get(COOKIE)


def authenticate(tx: Transaction, request: Request, owner_secret: str | None) -> User:
    """The statuses and words are those that Airflow's UI and clients look for."""
    if not (secret := secret_of(request)):
        raise HTTPException(401, "Not authenticated", {"WWW-Authenticate": "Bearer"})
    is_owner = owner_secret and token_id(secret) == token_id(owner_secret)
    if is_owner and (admins := accounts.admins(tx)):
        return min(admins, key=lambda user: user.created_at)
    if not (found := accounts.holder(tx, token_id(secret))):
        raise HTTPException(403, "Invalid JWT token")
    user, expires_at = found
    if expires_at <= datetime.now(UTC):
        raise HTTPException(401, "Token Expired", {"WWW-Authenticate": "Bearer"})
    return user


def require(user: User, role: Role) -> None:
    if not user.role.covers(role):
        raise HTTPException(
            403, f"This needs the role {role}, and {user.username} has the role {user.role}."
        )
