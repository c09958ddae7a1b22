"""Logging in and out."""

import math
from datetime import timedelta
from typing import Literal
from urllib.parse import parse_qsl

from fastapi import HTTPException, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from dexaflow.api import accounts
from dexaflow.api.authentication import COOKIE, secret_of
from dexaflow.api.call import Call
from dexaflow.api.guard import is_foreign
from dexaflow.api.inputs import Body
from dexaflow.api.queries import parse_value
from dexaflow.api.routing import PUBLIC, Routes, in_thread
from dexaflow.api.views import Json
from dexaflow.model.access import Role, User, token_id
from dexaflow.store.accounts import revoke
from dexaflow.web.login import LOGIN_PATH, destination, login_page, login_url

routes = Routes()

_LIFETIMES = {"api": accounts.LOGIN_LIFETIME, "cli": timedelta(hours=1)}


class Credentials(BaseModel):
    username: str
    password: str


class TokenBody(Body):
    token_type: Literal["api", "cli"] = "api"


@routes.post("/auth/token", PUBLIC, status=201)
async def create_token(call: Call) -> Json:
    return {"access_token": await _log_in(call, await _fields(call), _LIFETIMES["api"])}


@routes.post("/auth/token/cli", PUBLIC, status=201)
async def create_cli_token(call: Call) -> Json:
    return {"access_token": await _log_in(call, await _fields(call), _LIFETIMES["cli"])}


@routes.get(LOGIN_PATH, PUBLIC)
def show_login(call: Call, next: str | None = None) -> Response:
    return login_page(destination(call.request, next))


@routes.post(LOGIN_PATH, PUBLIC)
async def login(call: Call) -> Response:
    form = await _form(call)
    next = destination(call.request, form.get("next"))
    try:
        secret = await _log_in(call, form, accounts.LOGIN_LIFETIME)
    except HTTPException as refusal:
        return login_page(next, form["username"], refusal.detail, refusal.status_code)
    response = RedirectResponse(next, 303)
    response.set_cookie(
        COOKIE,
        secret,
        max_age=int(accounts.LOGIN_LIFETIME.total_seconds()),
        secure=call.request.url.scheme == "https",
        httponly=True,
        samesite="lax",
    )
    return response


@routes.get("/api/v2/auth/logout", PUBLIC)
def logout(call: Call) -> Response:
    if is_foreign(call.request.headers):
        raise HTTPException(403, "Another site cannot log you out.")
    if secret := secret_of(call.request):
        with call.services.store.transaction() as tx:
            revoke(tx, token_id(secret))
    response = RedirectResponse(login_url(call.request))
    response.delete_cookie(COOKIE, httponly=True)
    return response


@routes.post("/ui/auth/token", Role.VIEWER)
def generate_token(call: Call, body: TokenBody) -> Json:
    kind = body.token_type
    secret, _ = call.edit(
        lambda batch: accounts.issue_token(batch.transaction, call.user, kind, _LIFETIMES[kind])
    )
    seconds = int(_LIFETIMES[kind].total_seconds())
    return {"access_token": secret, "token_type": kind, "expires_in_seconds": seconds}


@routes.get("/ui/auth/me", Role.VIEWER)
async def get_current_user_info(call: Call) -> Json:
    name = call.user.username
    return {"id": name, "username": name, "display_name": name, "teams": None}


async def _fields(call: Call) -> object:
    is_form = "x-www-form-urlencoded" in call.request.headers.get("content-type", "")
    return await (_form(call) if is_form else call.request.json())


async def _form(call: Call) -> dict[str, str]:
    return dict(parse_qsl((await call.request.body()).decode(errors="replace"), True))


async def _log_in(call: Call, fields: object, lifetime: timedelta) -> str:
    given: Credentials = parse_value(Credentials, fields, "body")
    username, client = given.username.strip(), call.request.client
    # By address too, so that a stranger cannot lock a user out.
    attempts = (client and client.host, username[:250])
    if wait := math.ceil(call.services.throttle.attempt(attempts)):
        message = f"Too many failed attempts. Try again in {wait} s."
        raise HTTPException(429, message, {"Retry-After": str(wait)})

    def check() -> str:
        # Not through the scheduler: people must be able to log in and look while it is stuck.
        with call.services.store.transaction() as tx:
            user = tx.get(User, username)
            if not accounts.knows_password(user, given.password) or user is None:
                raise HTTPException(401, "The username or the password is wrong.")
            call.user = user
            secret, _ = accounts.issue_token(tx, user, "login", lifetime)
            tx.save(call.audit_entry())
        return secret

    secret = await in_thread(call, check)
    call.services.throttle.succeeded(attempts)
    return secret
