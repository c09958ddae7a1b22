"""Backfills."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, Field

from dexaflow.api.call import Call
from dexaflow.api.finding import find_version
from dexaflow.api.inputs import Body, Id, PlainObject, invalid
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.backfill import (
    BackfillRequest,
    CancelBackfill,
    CreateBackfill,
    PauseBackfill,
    PreviewBackfill,
    Reprocess,
)
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.timetable import RunInfo
from dexaflow.scheduler.timetables import backfill_runs
from dexaflow.store.browse.backfills import BACKFILLS, ITEMS, ListedBackfill, progress

routes = Routes()

_BACKFILL = "/api/v2/backfills/{backfill_id}"

# It keeps its offset, since a partitioned timetable reads the wall time.
_Bound = Annotated[
    datetime,
    AfterValidator(lambda moment: moment if moment.tzinfo else moment.replace(tzinfo=UTC)),
    Field(gt=datetime(1000, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC)),
]


class BackfillBody(Body):
    dag_id: str
    from_date: _Bound
    to_date: _Bound
    run_backwards: bool = False
    dag_run_conf: PlainObject | None = None
    reprocess_behavior: Reprocess = Reprocess.NONE
    max_active_runs: Annotated[int, Field(ge=1, lt=2**31)] = 10
    run_on_latest_version: bool | None = None
    drain_dag: bool = False


@routes.get("/api/v2/backfills", Role.VIEWER)
def list_backfills(call: Call, dag_id: str) -> Json:
    page = call.page(BACKFILLS, dag_id=dag_id)
    return collection("backfills", list(map(_view, page.items)), page)


@routes.get("/ui/backfills", Role.VIEWER)
def list_backfills_ui(call: Call) -> Json:
    page = call.page(BACKFILLS)
    return collection("backfills", list(map(_view, page.items)), page)


@routes.post("/api/v2/backfills", Role.OPERATOR)
def create_backfill(call: Call, body: BackfillBody) -> Json:
    with _refusals_as_invalid():
        backfill = call.submit(CreateBackfill(*_plan(call, body)))
    return _view(_find(call, backfill.id))


@routes.post("/api/v2/backfills/dry_run", Role.OPERATOR)
def create_backfill_dry_run(call: Call, body: BackfillBody) -> Json:
    with _refusals_as_invalid():
        runs = call.ask(PreviewBackfill(*_plan(call, body)))
    views = [
        {
            "logical_date": run.logical_date,
            "partition_key": run.partition_key,
            "partition_date": run.partition_date,
        }
        for run in runs
    ]
    return collection("backfills", views)


@routes.get(_BACKFILL, Role.VIEWER)
def get_backfill(call: Call, backfill_id: Id) -> Json:
    return _view(_find(call, backfill_id))


@routes.get(_BACKFILL + "/dag_runs", Role.VIEWER)
def list_backfill_dag_runs(call: Call, backfill_id: Id) -> Json:
    dag_id = _find(call, backfill_id).backfill.dag_id
    page = call.page(ITEMS, backfill_id=backfill_id)
    views = [
        {
            "id": item.ordinal,
            "backfill_id": backfill_id,
            "dag_id": dag_id,
            "dag_run_id": item.run_id if state else None,
            "dag_run_state": state,
            "logical_date": item.info.logical_date,
            "partition_key": item.info.partition_key,
            "sort_ordinal": item.ordinal,
            "exception_reason": item.skip_reason,
        }
        for item, state in page.items
    ]
    return collection("backfill_dag_runs", views, page)


@routes.get(_BACKFILL + "/progress", Role.VIEWER)
def get_backfill_progress(call: Call, backfill_id: Id) -> Json:
    """Ours, not Airflow's."""
    return _view(_find(call, backfill_id)) | {"dates": progress(call.tx, backfill_id)}


@routes.put(_BACKFILL + "/pause", Role.OPERATOR)
def pause_backfill(call: Call, backfill_id: Id) -> Json:
    return _view(_find(call, call.submit(PauseBackfill(backfill_id)).id))


@routes.put(_BACKFILL + "/unpause", Role.OPERATOR)
def unpause_backfill(call: Call, backfill_id: Id) -> Json:
    return _view(_find(call, call.submit(PauseBackfill(backfill_id, paused=False)).id))


@routes.put(_BACKFILL + "/cancel", Role.OPERATOR)
def cancel_backfill(call: Call, backfill_id: Id) -> Json:
    return _view(_find(call, call.submit(CancelBackfill(backfill_id)).id))


def _plan(call: Call, body: BackfillBody) -> tuple[BackfillRequest, tuple[RunInfo, ...]]:
    version = find_version(call, body.dag_id)
    call.release()
    request = BackfillRequest(
        dag_id=body.dag_id,
        from_date=body.from_date,
        to_date=body.to_date,
        reverse=body.run_backwards,
        reprocess=body.reprocess_behavior,
        max_active_runs=body.max_active_runs,
        conf=body.dag_run_conf,
        run_on_latest_version=body.run_on_latest_version,
        drain=body.drain_dag,
        user=call.user.username,
    )
    return request, backfill_runs(call.services.scheduler, version, request)


@contextmanager
def _refusals_as_invalid() -> Iterator[None]:
    """Airflow answers 422 to a backfill that makes no sense."""
    try:
        yield
    except UserError as error:
        if type(error) is not UserError:
            raise
        raise invalid(str(error), "body") from None


def _find(call: Call, backfill_id: int) -> ListedBackfill:
    if listed := BACKFILLS.first(call.tx, id=backfill_id):
        return listed
    raise NotFoundError(f"There is no backfill {backfill_id}.")


def _view(listed: ListedBackfill) -> Json:
    backfill = listed.backfill
    return {
        "id": backfill.id,
        "dag_id": backfill.dag_id,
        "dag_display_name": listed.dag_display_name,
        "from_date": backfill.from_date,
        "to_date": backfill.to_date,
        "dag_run_conf": backfill.conf,
        "is_paused": backfill.is_paused,
        "reprocess_behavior": backfill.reprocess,
        "max_active_runs": backfill.max_active_runs,
        "created_at": backfill.created_at,
        "updated_at": backfill.updated_at,
        "completed_at": backfill.completed_at,
    }
