"""Providers, and what they know of Connections: their forms, their tests and their defaults."""

from collections.abc import Iterator
from concurrent.futures import Future
from typing import Annotated, Self, TypeVar

from fastapi import Header
from pydantic import model_validator

from dexaflow.api.call import Call
from dexaflow.api.inputs import Count
from dexaflow.api.inventory import ConnectionTest
from dexaflow.api.operations.connections import STORED, ConnectionBody, ConnectionFields
from dexaflow.api.resources import save_secret
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.model.access import Role
from dexaflow.model.codebase import Codebase
from dexaflow.model.data import Connection
from dexaflow.model.deployment import Grant
from dexaflow.model.errors import UserError
from dexaflow.model.inventory import (
    CONNECTION_TEST_SECONDS,
    ConnectionForm,
    ListDefaultConnections,
    Providers,
    TryConnection,
    Verdict,
)
from dexaflow.model.masking import MASK
from dexaflow.model.protocol import Returned
from dexaflow.scheduler.batch import Batch

T = TypeVar("T")

routes = Routes()

_CONNECTIONS = "/api/v2/connections"
_PATIENCE_SECONDS = 2 * CONNECTION_TEST_SECONDS
_GENERIC_FORM = ConnectionForm(connection_type="generic", hook_name="Generic")


class TestBody(ConnectionFields):
    """A whole Connection, or only the id of one that is stored."""

    conn_type: str | None = None

    @model_validator(mode="after")
    def _is_whole_or_an_id(self) -> Self:
        if self.conn_type is None and self.model_fields_set - {"connection_id", "team_name"}:
            raise ValueError("give connection_id alone, or a whole Connection with its conn_type")
        if MASK in (self.password or "") + (self.extra or ""):
            raise ValueError(f"it holds {MASK}. Give connection_id alone to test the stored one")
        return self


class QueuedTestBody(ConnectionBody):
    commit_on_success: bool = False
    executor: None = None
    queue: str | None = None


@routes.get("/api/v2/providers", Role.VIEWER)
def get_providers(call: Call, limit: Count = 50, offset: Count = 0) -> Json:
    """Of all projects. One that they have in several versions is listed for each."""
    packages = {package for each in _installed(call) for package in each.packages}
    ordered = sorted(packages, key=lambda package: (package.package_name, package.version))
    return {"providers": ordered[offset:][:limit], "total_entries": len(ordered)}


@routes.get("/ui/connections/hook_meta", Role.OPERATOR)
def hook_meta_data(call: Call) -> list[ConnectionForm]:
    forms = {form.connection_type: form for each in _installed(call) for form in each.forms}
    return [forms[name] for name in sorted(forms)] or [_GENERIC_FORM]


@routes.post(f"{_CONNECTIONS}/test", Role.OPERATOR)
def test_connection(call: Call, body: TestBody) -> Verdict:
    if body.conn_type is None:
        connection = STORED.find(call.tx, body.connection_id)
    else:
        connection = _given(body, None)
    return _verdict(_begin(call, connection))


@routes.post(f"{_CONNECTIONS}/enqueue-test", Role.OPERATOR, status=202)
def enqueue_connection_test(call: Call, body: QueuedTestBody) -> Json:
    returned = _begin(call, _given(body, call.tx.get(Connection, body.connection_id)))
    test = call.services.inventory.begin_test(body.connection_id)

    def conclude(_: object) -> None:
        verdict = _verdict(returned)
        if verdict.status and body.commit_on_success:
            saved = call.services.scheduler.edit(lambda it: STORED.write(it, test.conn_id, body))
            saved.add_done_callback(lambda _: _settle(test, verdict, saved.exception()))
        else:
            _settle(test, verdict, None)

    returned.add_done_callback(conclude)
    return {"token": test.token, "connection_id": test.conn_id, "state": "running"}


@routes.get(f"{_CONNECTIONS}/enqueue-test", Role.OPERATOR)
def get_connection_test(
    call: Call, token: Annotated[str, Header(alias="Airflow-Connection-Test-Token")]
) -> Json:
    call.services.scheduler.codebases()  # refused by a replica, since the leader has the tests
    test = call.services.inventory.test(token)
    verdict = test.verdict
    return {
        "token": test.token,
        "connection_id": test.conn_id,
        "state": "running" if verdict is None else "success" if verdict.status else "failed",
        "result_message": verdict.message if verdict else None,
        "created_at": test.created_at,
    }


@routes.post(f"{_CONNECTIONS}/defaults", Role.OPERATOR, status=204)
def create_default_connections(call: Call) -> None:
    if not (codebases := call.services.scheduler.codebases()):
        raise UserError("Airflow's defaults come from a project's environment, and there is none.")
    asked = call.services.scheduler.ask(codebases[0].key, ListDefaultConnections())
    defaults = _answer(asked, list[Connection])

    def add_missing(batch: Batch) -> None:
        for connection in defaults:
            if not batch.transaction.get(Connection, connection.conn_id):
                save_secret(batch, connection)

    call.edit(add_missing)


def _installed(call: Call) -> Iterator[Providers]:
    call.release()
    known = call.services.inventory.providers(call.services.scheduler)
    return (providers for _, providers in known if providers)


def _given(body: ConnectionFields, stored: Connection | None) -> Connection:
    fields = body.model_dump(by_alias=True)
    own = {name: value for name, value in fields.items() if name in Connection.__struct_fields__}
    return STORED.build(body.connection_id, own, stored)


def _begin(call: Call, connection: Connection) -> Future[Returned]:
    """In a project that may use the Connection, and if possible in one that has its provider."""
    call.edit(lambda _: None)  # for the audit log
    scheduler = call.services.scheduler
    able = {
        codebase.key: any(form.connection_type == connection.conn_type for form in providers.forms)
        for codebase, providers in call.services.inventory.providers(scheduler)
        if providers and _may_use(codebase, connection)
    }
    if not able:
        raise UserError(
            f"A Connection is tested in a project, and none that may use {connection.conn_id!r} "
            "is running."
        )
    return scheduler.ask(max(able, key=able.__getitem__), TryConnection(connection))


def _may_use(codebase: Codebase, connection: Connection) -> bool:
    grant = Grant(codebase=codebase.key, connections=codebase.overrides.connections)
    return grant.has_connection(connection.conn_id)


def _verdict(returned: Future[Returned]) -> Verdict:
    try:
        return _answer(returned, Verdict)
    except UserError as error:
        return Verdict(False, str(error))


def _settle(test: ConnectionTest, verdict: Verdict, unsaved: BaseException | None) -> None:
    test.verdict = Verdict(False, f"It works, but was not saved: {unsaved}") if unsaved else verdict


def _answer(returned: Future[Returned], returns: type[T]) -> T:
    try:
        return returned.result(_PATIENCE_SECONDS).result(returns)
    except TimeoutError:
        returned.cancel()
        raise UserError(f"No agent has answered in {_PATIENCE_SECONDS} s.") from None
