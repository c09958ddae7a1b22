"""Dags: listing, pausing, favourites and deleting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from pydantic import model_validator

from dexaflow.api.bulk import BulkBody, Step, run_bulk
from dexaflow.api.call import Call
from dexaflow.api.finding import find_dag
from dexaflow.api.inputs import Body, Count, UpdateMask
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.api.views.dags import asset_expression, dag_view, spec_view, version_view
from dexaflow.api.views.instances import input_views
from dexaflow.api.views.runs import light_run_view
from dexaflow.model.access import Favorite, Role
from dexaflow.model.commands import DeleteDag, SetSchedulingState
from dexaflow.model.dag import Dag, Version
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.states import RunState, SchedulingState, TaskState
from dexaflow.scheduler.batch import Batch
from dexaflow.store.browse import runs
from dexaflow.store.browse.dags import (
    DAGS,
    TAGS,
    TIMETABLE_TYPES,
    UI_DAGS,
    ListedDag,
    favorites,
    scheduling_assets,
)
from dexaflow.store.browse.instances import INPUT_REQUESTS
from dexaflow.store.lookups import Selection, count_runs
from dexaflow.store.retention import ids_in

routes = Routes()


class DagPatch(Body):
    is_paused: bool | None = None
    scheduling_state: SchedulingState | None = None

    @model_validator(mode="after")
    def _gives_one(self) -> Self:
        if (self.is_paused is None) == (self.scheduling_state is None):
            raise ValueError("give exactly one of is_paused and scheduling_state")
        return self

    def state(self, mask: list[str] | None) -> SchedulingState:
        given = "is_paused" if self.scheduling_state is None else "scheduling_state"
        if mask and mask != [given]:
            raise UserError(f"update_mask can name only {given}, which is what the body changes.")
        paused = SchedulingState.PAUSED if self.is_paused else SchedulingState.ACTIVE
        return self.scheduling_state or paused


class BulkDagPatch(DagPatch):
    dag_id: str


@routes.get("/api/v2/dags", Role.VIEWER)
def get_dags(call: Call) -> Json:
    page = call.page(DAGS, user=call.user.username)
    return collection("dags", [dag_view(*each) for each in _with_versions(call, page.items)], page)


@routes.patch("/api/v2/dags", Role.OPERATOR)
def patch_dags(call: Call, body: DagPatch, update_mask: UpdateMask = None) -> Json:
    """Changes all that match, and answers with one page of them."""
    state = body.state(update_mask)
    query = call.query(DAGS, user=call.user.username)
    ids = [each.dag.dag_id for each in DAGS.all(call.tx, replace(query, limit=None, offset=0))]
    call.edit(lambda batch: [batch.command(SetSchedulingState(id, state)) for id in ids])
    shown = DAGS.all(call.tx, dag_ids=ids[query.offset :][: query.limit])
    views = [dag_view(*each) for each in _with_versions(call, shown)]
    return {"dags": views, "total_entries": len(ids)}


@routes.patch("/api/v2/dags/bulk", Role.OPERATOR)
def bulk_dags(call: Call, body: BulkBody[BulkDagPatch]) -> Json:
    def update(patch: BulkDagPatch, _: object) -> Step:
        command = SetSchedulingState(find_dag(call, patch.dag_id).dag_id, patch.state(None))
        return lambda: [call.submit(command).dag_id]

    return run_bulk(body, {"update": update})


@routes.get("/api/v2/dags/{dag_id}", Role.VIEWER)
def get_dag(call: Call, dag_id: str) -> Json:
    return dag_view(*_find(call, dag_id))


@routes.get("/api/v2/dags/{dag_id}/details", Role.VIEWER)
def get_dag_details(call: Call, dag_id: str) -> Json:
    listed, version = _find(call, dag_id)
    return {
        **dag_view(listed, version),
        **spec_view(version.spec),
        "asset_expression": _asset_expressions(call, [version])[dag_id],
        "last_parsed": listed.dag.last_parsed_at,
        "is_favorite": call.tx.get(Favorite, dag_id, call.user.username) is not None,
        "active_runs_count": count_runs(call.tx, Selection(dag_id=dag_id), [RunState.RUNNING]),
        "latest_dag_version": version_view(version, listed.dag.display_name),
        "team_name": None,
    }


@routes.patch("/api/v2/dags/{dag_id}", Role.OPERATOR)
def patch_dag(call: Call, dag_id: str, body: DagPatch, update_mask: UpdateMask = None) -> Json:
    call.submit(SetSchedulingState(dag_id, body.state(update_mask)))
    return get_dag(call, dag_id)


@routes.delete("/api/v2/dags/{dag_id}", Role.DEPLOYER, status=204)
def delete_dag(call: Call, dag_id: str) -> None:
    tries, callbacks = ids_in(call.tx, dag_id)
    call.submit(DeleteDag(dag_id))
    call.remove_logs(tries + callbacks)


@routes.post("/api/v2/dags/{dag_id}/favorite", Role.VIEWER, status=204)
def favorite_dag(call: Call, dag_id: str) -> None:
    _set_favorite(call, Favorite(dag_id, call.user.username), wanted=True)


@routes.post("/api/v2/dags/{dag_id}/unfavorite", Role.VIEWER, status=204)
def unfavorite_dag(call: Call, dag_id: str) -> None:
    _set_favorite(call, Favorite(dag_id, call.user.username), wanted=False)


@routes.get("/api/v2/dagTags", Role.VIEWER)
def get_dag_tags(call: Call) -> Json:
    page = call.page(TAGS)
    return collection("tags", page.items, page)


@routes.get("/ui/dags", Role.VIEWER)
def get_dags_ui(call: Call, dag_runs_limit: Count = 10) -> Json:
    query = call.query(UI_DAGS, user=call.user.username)
    page = UI_DAGS.page(call.tx, query)
    found = _with_versions(call, page.items)
    expressions = _asset_expressions(call, [version for _, version in found])
    chosen = favorites(call.tx, call.user.username)
    views: dict[str, Json] = {
        listed.dag.dag_id: dag_view(listed, version)
        | {
            "asset_expression": expressions[version.dag_id],
            "has_unfinished_runs": listed.has_unfinished_runs,
            "is_favorite": version.dag_id in chosen,
            "latest_dag_runs": [],
            "pending_actions": [],
        }
        for listed, version in found
    }
    for run in runs.latest(call.tx, views, min(dag_runs_limit, call.settings.maximum_page_limit)):
        views[run.dag_id]["latest_dag_runs"].append(light_run_view(run))
    if query.filters.get("has_pending_actions"):
        waiting = [TaskState.DEFERRED, TaskState.AWAITING_INPUT]
        asked = INPUT_REQUESTS.all(
            call.tx, dag_ids=list(views), state=waiting, response_received=False
        )
        for view in input_views(call, asked):
            views[view["task_instance"]["dag_id"]]["pending_actions"].append(view)
    return collection("dags", list(views.values()), page)


@routes.get("/ui/dags/timetable_types", Role.VIEWER)
def get_dag_timetable_types(call: Call) -> Json:
    page = call.page(TIMETABLE_TYPES)
    return collection("timetable_types", page.items, page)


def _find(call: Call, dag_id: str) -> tuple[ListedDag, Version]:
    if not (found := _with_versions(call, DAGS.all(call.tx, dag_ids=[dag_id]))):
        raise NotFoundError(f"Dag with id {dag_id} was not found")
    return found[0]


def _with_versions(call: Call, dags: Sequence[ListedDag]) -> list[tuple[ListedDag, Version]]:
    versions = call.versions(each.dag.version_id for each in dags)
    return [(each, versions[id]) for each in dags if (id := each.dag.version_id) in versions]


def _asset_expressions(call: Call, versions: Sequence[Version]) -> dict[str, Json | None]:
    conditions = {each.dag_id: each.spec.timetable.asset_condition for each in versions}
    scheduled = [dag_id for dag_id, condition in conditions.items() if condition]
    ids = scheduling_assets(call.tx, scheduled) if scheduled else {}
    return {dag_id: asset_expression(condition, ids) for dag_id, condition in conditions.items()}


def _set_favorite(call: Call, favorite: Favorite, *, wanted: bool) -> None:
    def change(batch: Batch) -> None:
        tx = batch.transaction
        if not tx.get(Dag, favorite.dag_id):
            raise NotFoundError(f"Dag with id {favorite.dag_id} was not found")
        if bool(tx.get(Favorite, favorite.dag_id, favorite.username)) == wanted:
            raise ConflictError(f"Dag is {'already' if wanted else 'not'} marked as favorite")
        (tx.save if wanted else tx.delete)(favorite)

    call.edit(change)
