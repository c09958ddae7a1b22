"""How a server is, and draining it. The paths are our own."""

import time

from dexaflow.api.call import Call
from dexaflow.api.routing import Routes
from dexaflow.model.access import Role
from dexaflow.model.dag import ImportFailure
from dexaflow.model.leadership import Health
from dexaflow.scheduler.batch import Batch
from dexaflow.store import StoreError, deployments, leases
from dexaflow.store.storage import Storage

_PULSE_SECONDS = 5


def replica_routes(storage: Storage) -> Routes:
    routes = Routes("/api/v2/admin")
    routes.post("/drain", Role.ADMIN, status=204)(drain)
    routes.post("/resume", Role.ADMIN, status=204)(resume)

    @routes.get("/health", Role.VIEWER)
    def get_server_health(call: Call) -> Health:
        problems, agents = [], 0
        try:
            if not (agents := _count_agents(call)):
                problems.append("No agent is connected, so no task can run.")
        except TimeoutError:
            problems.append(f"The scheduler has not answered in {_PULSE_SECONDS} s.")
        try:
            storage.check()
        except StoreError as error:
            problems.append(str(error))
        problems += [f"{it.project}/{it.file} does not load." for it in call.tx.all(ImportFailure)]
        return Health(
            roster=leases.roster(call.tx),
            agents=agents,
            running=deployments.count_processes(call.tx),
            problems=tuple(problems),
        )

    return routes


def _count_agents(call: Call) -> int:
    """One that has just been started is given time to connect."""
    deadline = time.monotonic() + _PULSE_SECONDS
    while not (hosts := call.services.scheduler.pulse().result(_PULSE_SECONDS).agents):
        if time.monotonic() > deadline:
            break
        time.sleep(0.1)
    return len(hosts)


def drain(call: Call) -> None:
    _set_draining(call, True)


def resume(call: Call) -> None:
    _set_draining(call, False)


def _set_draining(call: Call, is_draining: bool) -> None:
    def change(batch: Batch) -> None:
        leases.set_draining(batch.transaction, is_draining)
        call.services.scheduler.hold(is_draining)

    call.edit(change)
