"""Users and their tokens. Airflow leaves these to its auth managers, so the paths are our own."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from msgspec import structs
from pydantic import Field

from dexaflow.api import accounts
from dexaflow.api.authentication import require
from dexaflow.api.call import Call
from dexaflow.api.inputs import Body
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role, Token, User
from dexaflow.model.errors import ConflictError, NotFoundError
from dexaflow.scheduler.batch import Batch
from dexaflow.store import Transaction
from dexaflow.store.accounts import admins, live_tokens, revoke, revoke_all

routes = Routes("/auth")

Password = Annotated[str, Field(min_length=8, max_length=1000)]


class UserBody(Body):
    username: Annotated[str, Field(pattern=r"^[\w.@+-]+$", max_length=250)]
    role: Role
    password: Password | None = None


class UserPatch(Body):
    role: Role | None = None
    password: Password | None = None


class NamedTokenBody(Body):
    name: Annotated[str, Field(min_length=1, max_length=250)]
    days: Annotated[float, Field(gt=0, le=3650)] = 90
    username: str | None = None


@routes.get("/users", Role.ADMIN)
def get_users(call: Call) -> Json:
    users = sorted(call.tx.all(User), key=lambda user: user.username)
    return collection("users", [_view(user) for user in users])


@routes.post("/users", Role.ADMIN, status=201)
def create_user(call: Call, body: UserBody) -> Json:
    password = body.password or accounts.new_password()
    user = accounts.new_user(body.username, body.role, password)

    def create(batch: Batch) -> None:
        if batch.transaction.get(User, user.username):
            raise ConflictError(f"There already is a user {user.username!r}.")
        batch.transaction.save(user)

    call.edit(create)
    return _view(user) | {"password": None if body.password else password}


@routes.patch("/users/{username}", Role.ADMIN)
def patch_user(call: Call, username: str, body: UserPatch) -> Json:
    reset = accounts.new_user(username, Role.VIEWER, body.password) if body.password else None

    def change(batch: Batch) -> User:
        user = _find(batch.transaction, username)
        if body.role not in (None, Role.ADMIN):
            _keep_an_admin(batch.transaction, user)
        user.role = body.role or user.role
        if reset:
            user.password_hash = reset.password_hash
            revoke_all(batch.transaction, username)
        batch.transaction.save(user)
        return user

    return _view(call.edit(change))


@routes.delete("/users/{username}", Role.ADMIN, status=204)
def delete_user(call: Call, username: str) -> None:
    def delete(batch: Batch) -> None:
        user = _find(batch.transaction, username)
        _keep_an_admin(batch.transaction, user)
        batch.transaction.delete(user)

    call.edit(delete)


@routes.get("/tokens", Role.VIEWER)
def get_tokens(call: Call) -> Json:
    """An admin sees everyone's."""
    owner = None if call.user.role is Role.ADMIN else call.user.username
    return collection("tokens", live_tokens(call.tx, owner, datetime.now(UTC)))


@routes.post("/tokens", Role.VIEWER, status=201)
def create_named_token(call: Call, body: NamedTokenBody) -> Json:
    username = body.username or call.user.username
    _require_own_or_admin(call, username)
    user, lifetime = _find(call.tx, username), timedelta(days=body.days)
    secret, token = call.edit(
        lambda batch: accounts.issue_token(batch.transaction, user, body.name, lifetime)
    )
    return structs.asdict(token) | {"access_token": secret}


@routes.delete("/tokens/{id}", Role.VIEWER, status=204)
def revoke_token(call: Call, id: str) -> None:
    if not (token := call.tx.get(Token, id)):
        raise NotFoundError(f"There is no token with the id {id!r}.")
    _require_own_or_admin(call, token.username)
    call.edit(lambda batch: revoke(batch.transaction, id))


def _view(user: User) -> Json:
    return {"username": user.username, "role": user.role, "created_at": user.created_at}


def _find(tx: Transaction, username: str) -> User:
    if not (user := tx.get(User, username)):
        raise NotFoundError(f"There is no user {username!r}.")
    return user


def _keep_an_admin(tx: Transaction, leaving: User) -> None:
    if admins(tx) == [leaving]:
        raise ConflictError(f"{leaving.username} is the only admin. Make another one first.")


def _require_own_or_admin(call: Call, username: str) -> None:
    if username != call.user.username:
        require(call.user, Role.ADMIN)
