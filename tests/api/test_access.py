"""Logins, tokens, roles, and other sites in the same browser."""

import re
from datetime import timedelta

import pytest

from dexaflow.api.accounts import ensure_admin, reset_password
from dexaflow.api.throttle import Throttle
from dexaflow.model.access import ADMIN, Role, Token, User

LOGIN = "/api/v2/auth/login"
PAGE = {"Accept": "text/html"}


@pytest.fixture
def stranger(api):
    """Nobody is logged in, and the admin's password is `secret`."""
    reset_password(api.rig.store, password="secret")
    del api.client.headers["Authorization"]
    return api.client


def token_for(client, password="secret", username=ADMIN):
    return client.post("/auth/token", json={"username": username, "password": password})


def log_in(client, **form):
    return client.post(LOGIN, data={"username": ADMIN, "password": "secret"} | form)


def operations(api):
    for route in api.client.app.routes:
        yield route.operation, re.sub(r"{.*?}", "1", route.path)


def test_only_login_health_version_and_the_ui_are_public(api):
    assert {operation.path for operation, _ in operations(api) if operation.role is None} == {
        *("/auth/token", "/auth/token/cli", LOGIN, "/api/v2/auth/logout"),
        *("/api/v2/monitor/health", "/api/v2/version", "/static/{name:path}", "/{path:path}"),
    }


def test_every_other_operation_needs_a_token_and_its_role(api):
    guarded = [(operation, path) for operation, path in operations(api) if operation.role]
    for role in (None, *Role):
        api.act_as(role) if role else api.client.headers.pop("Authorization")
        for operation, path in guarded:
            response = api.client.request(operation.method, path)
            denied = response.status_code == 403 and "This needs the role" in response.text
            if role is None:
                assert response.status_code == 401, operation
            else:
                assert denied != role.covers(operation.role), (role, operation)


def test_a_viewer_can_change_only_their_own_things(api):
    open_to_viewers = {
        operation.handler.__name__
        for operation, _ in operations(api)
        if operation.role is Role.VIEWER and operation.method != "GET"
    }

    assert open_to_viewers == {
        *("favorite_dag", "unfavorite_dag", "generate_token", "create_named_token", "revoke_token"),
        *("get_list_dag_runs_batch", "get_task_instances_batch"),
    }


def test_the_first_admin_gets_a_generated_password_once(store):
    password = ensure_admin(store)

    with store.transaction() as tx:
        assert tx.get(User, ADMIN).password_hash.startswith("$argon2id$")
    assert len(password) >= 16
    assert ensure_admin(store) is None


def test_the_first_password_can_be_given(api, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_ADMIN_PASSWORD", "from the environment")
    with api.rig.store.transaction() as tx:
        tx.delete(*tx.all(User))

    assert ensure_admin(api.rig.store) is None
    assert token_for(api.client, "from the environment").status_code == 201


def test_a_token_works_until_the_password_is_reset(api, stranger):
    secret = token_for(stranger).json()["access_token"]
    stranger.headers["Authorization"] = f"Bearer {secret}"
    assert api.get("/ui/auth/me")["username"] == ADMIN
    with api.rig.store.transaction() as tx:
        assert secret not in repr(tx.all(Token))

    password = reset_password(api.rig.store)

    assert api.request("GET", "/dags").json() == {"detail": "Invalid JWT token"}
    assert token_for(stranger).status_code == 401
    assert token_for(stranger, password).status_code == 201


def test_a_token_expires(api):
    api.act_as(Role.ADMIN, lifetime=timedelta())

    assert api.status("GET", "/dags") == 401


def test_a_wrong_name_and_a_wrong_password_look_alike(stranger):
    answers = [token_for(stranger, "wrong"), token_for(stranger, username="nobody")]

    assert len({(answer.status_code, answer.text) for answer in answers}) == 1


def test_guessing_is_throttled_even_when_the_guess_is_right(stranger):
    assert [token_for(stranger, "guess").status_code for _ in range(5)] == [401] * 5

    refusal = token_for(stranger)

    assert (refusal.status_code, "Retry-After" in refusal.headers) == (429, True)


def test_each_further_attempt_waits_twice_as_long_until_one_succeeds():
    now = 0.0
    throttle = Throttle(lambda: now)
    assert [throttle.attempt("ana") for _ in range(6)] == [0, 0, 0, 0, 0, 5]
    now = 5.0
    assert [throttle.attempt("ana"), throttle.attempt("ana"), throttle.attempt("bo")] == [0, 10, 0]

    throttle.succeeded("ana")

    assert throttle.attempt("ana") == 0


def test_a_browser_logs_in_is_sent_back_and_logs_out(stranger):
    assert stranger.get("/dags?tags=a", headers=PAGE).headers["location"] == (
        f"{LOGIN}?next=%2Fdags%3Ftags%3Da"
    )

    answer = log_in(stranger, next="/dags?tags=a")

    assert (answer.status_code, answer.headers["location"]) == (303, "/dags?tags=a")
    assert {"HttpOnly", "SameSite=lax"} <= set(answer.headers["set-cookie"].split("; "))
    assert '<base href="/" />' in stranger.get("/dags", headers=PAGE).text
    secret = stranger.cookies["_token"]
    assert stranger.get("/api/v2/auth/logout").headers["location"] == LOGIN
    assert stranger.get("/api/v2/dags", headers={"Cookie": f"_token={secret}"}).status_code == 403


def test_the_login_page_shows_what_was_typed_as_text(stranger):
    answer = log_in(stranger, username='"><script>', next='/"><script>')

    assert (answer.status_code, "<script>" in answer.text) == (401, False)
    assert "The username or the password is wrong." in answer.text


@pytest.mark.parametrize(
    "next",
    [
        *("https://other.example/", "//other.example", "/\\other.example", "/\t/other.example"),
        *("http://localhost.other.example/", "http://localhost//other.example", "javascript:1"),
    ],
)
def test_logging_in_never_leads_to_another_site(told, next):
    assert told.client.get(LOGIN, params={"next": next}).status_code == 400
    assert log_in(told.client, next=next).status_code == 400


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "rebound.example"}, 400),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Origin": "http://localhost"}, 200),
        ({"Sec-Fetch-Site": "same-origin"}, 200),
    ],
)
def test_another_site_can_do_nothing(told, headers, status):
    assert told.request("POST", "/dags/~/dagRuns/list", {}, headers).status_code == status


def test_another_site_can_link_to_a_page_but_not_to_logging_out(api):
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}

    page = api.client.get("/dags", headers=link)

    assert (page.status_code, page.headers["x-frame-options"]) == (200, "SAMEORIGIN")
    assert api.client.get("/api/v2/auth/logout", headers=link).status_code == 403


def test_an_admin_makes_changes_and_removes_users(api):
    made = api.send("POST", "/auth/users", {"username": "ana", "role": "viewer"})
    assert api.status("POST", "/auth/users", {"username": "ana", "role": "admin"}) == 409
    assert token_for(api.client, made["password"], "ana").status_code == 201

    api.send("PATCH", "/auth/users/ana", {"role": "operator", "password": "a new password"})

    assert api.column("/auth/users", "role") == ["admin", "operator"]
    assert api.column("/auth/tokens", "username") == ["admin"]
    assert "a new password" not in str(api.get("/eventLogs"))
    api.send("DELETE", "/auth/users/ana")
    assert api.status("DELETE", "/auth/users/admin") == 409
    assert api.status("PATCH", "/auth/users/admin", {"role": "viewer"}) == 409


def test_people_make_and_revoke_only_their_own_tokens(api):
    (admins,) = api.column("/auth/tokens", "id")
    api.act_as(Role.VIEWER)
    made = api.send("POST", "/auth/tokens", {"name": "ci", "days": 1})
    as_ci = {"Authorization": f"Bearer {made['access_token']}"}
    assert api.request("GET", "/dags", headers=as_ci).status_code == 200
    assert api.status("POST", "/auth/tokens", {"name": "x", "username": "admin"}) == 403
    assert api.status("DELETE", f"/auth/tokens/{admins}") == 403
    assert api.send("POST", "/ui/auth/token", {"token_type": "cli"})["expires_in_seconds"] == 3600

    api.send("DELETE", f"/auth/tokens/{made['id']}")

    assert api.request("GET", "/dags", headers=as_ci).status_code == 403
    assert "Config" not in api.get("/ui/auth/menus")["authorized_menu_items"]
