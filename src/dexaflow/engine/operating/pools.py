"""Pools."""

from msgspec import structs

from dexaflow.engine.memory.limits import Kind, Limit
from dexaflow.engine.memory.world import World
from dexaflow.model.commands import DeletePool, SetPool
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.run import Pool
from dexaflow.model.spec import DEFAULT_POOL

_LONGEST_NAME = 256
_MOST_SLOTS = 2**31 - 1


def set_pool(world: World, command: SetPool) -> Pool:
    pool = structs.replace(command.pool)
    if not pool.name.strip() or len(pool.name) > _LONGEST_NAME:
        raise UserError(f"A pool's name must have 1 to {_LONGEST_NAME} characters, not all blank.")
    if not -1 <= pool.slots <= _MOST_SLOTS:
        raise UserError(
            f"Pool {pool.name!r} cannot have {pool.slots} slots. "
            f"Give 0 to {_MOST_SLOTS:,}, or -1 for no limit."
        )
    world.limits.pools[pool.name] = pool
    world.save(pool)
    world.ready.reopen(Limit(Kind.POOL, pool.name))
    return pool


def delete_pool(world: World, command: DeletePool) -> None:
    if command.name == DEFAULT_POOL:
        raise UserError(f"The pool {DEFAULT_POOL!r} cannot be deleted.")
    if command.name not in world.limits.pools:
        raise NotFoundError(f"There is no pool {command.name!r}.")
    world.changes.delete(world.limits.pools.pop(command.name))


def ensure_default_pool(world: World) -> None:
    if DEFAULT_POOL not in world.limits.pools:
        slots = world.settings.default_pool_task_slot_count
        set_pool(world, SetPool(Pool(name=DEFAULT_POOL, slots=slots, description="Default pool")))
