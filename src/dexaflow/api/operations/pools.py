"""Pools."""

from collections import Counter
from typing import Annotated

from msgspec import structs
from pydantic import Field

from dexaflow.api.bulk import BulkBody
from dexaflow.api.call import Call
from dexaflow.api.inputs import Index, UpdateMask
from dexaflow.api.resources import Resource, Teamless
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.model.access import Role
from dexaflow.model.commands import DeletePool, SetPool
from dexaflow.model.errors import UserError
from dexaflow.model.run import Pool
from dexaflow.model.spec import DEFAULT_POOL
from dexaflow.model.states import TaskState
from dexaflow.store.browse.resources import POOLS, slots_by_state

routes = Routes("/api/v2/pools")


class PoolBody(Teamless):
    name: Annotated[str, Field(pattern=r"\S", max_length=256)]
    slots: Index
    description: str | None = None
    include_deferred: bool = False


class PoolPatch(Teamless):
    name: str | None = Field(None, alias="pool")
    slots: Index | None = None
    description: str | None = None
    include_deferred: bool | None = None


def _build(name: str, fields: Json, old: Pool | None) -> Pool:
    given = {key: it for key, it in fields.items() if it is not None or key == "description"}
    return structs.replace(old or Pool(name=name, slots=0), **given)


_POOLS = Resource(
    Pool,
    "name",
    _build,
    save=lambda batch, pool: batch.command(SetPool(pool)),
    remove=lambda batch, pool: batch.command(DeletePool(pool.name)),
)


@routes.get("", Role.VIEWER)
def get_pools(call: Call) -> Json:
    page, slots = call.page(POOLS), slots_by_state(call.tx)
    return collection("pools", [_view(pool, slots[pool.name]) for pool in page.items], page)


@routes.post("", Role.OPERATOR, status=201)
def post_pool(call: Call, body: PoolBody) -> Json:
    return _one(call, _POOLS.create(call, body))


@routes.patch("", Role.OPERATOR)
def bulk_pools(call: Call, body: BulkBody[PoolBody]) -> Json:
    return _POOLS.bulk(call, body)


@routes.get("/{pool_name:path}", Role.VIEWER)
def get_pool(call: Call, pool_name: str) -> Json:
    return _one(call, _POOLS.find(call.tx, pool_name))


@routes.patch("/{pool_name:path}", Role.OPERATOR)
def patch_pool(call: Call, pool_name: str, body: PoolPatch, update_mask: UpdateMask = None) -> Json:
    is_allowed = update_mask and set(update_mask) <= {"slots", "include_deferred"}
    if pool_name == DEFAULT_POOL and not is_allowed:
        raise UserError(
            f"Only slots and include_deferred of {DEFAULT_POOL} can be changed. "
            "Name them in update_mask."
        )
    return _one(call, _POOLS.update(call, pool_name, body, update_mask))


@routes.delete("/{pool_name:path}", Role.OPERATOR, status=204)
def delete_pool(call: Call, pool_name: str) -> None:
    _POOLS.delete(call, pool_name)


def _one(call: Call, pool: Pool) -> Json:
    return _view(pool, slots_by_state(call.tx)[pool.name])


def _view(pool: Pool, slots: Counter[TaskState]) -> Json:
    running = slots[TaskState.RUNNING] + slots[TaskState.RESTARTING]
    occupied = running + slots[TaskState.QUEUED]
    if pool.include_deferred:
        occupied += slots[TaskState.DEFERRED]
    return structs.asdict(pool) | {
        "occupied_slots": occupied,
        "running_slots": running,
        "queued_slots": slots[TaskState.QUEUED],
        "scheduled_slots": slots[TaskState.SCHEDULED],
        "deferred_slots": slots[TaskState.DEFERRED],
        "open_slots": -1 if pool.slots < 0 else pool.slots - occupied,
        "team_name": None,
    }
