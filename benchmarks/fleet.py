"""One leader on PostgreSQL, and 200 agents that run no code but say all that real ones do."""

import asyncio
import multiprocessing
import secrets
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing
from pathlib import Path
from uuid import uuid4

import sqlalchemy as sa
import uvloop

from benchmarks import simulated_agents
from benchmarks.figures import Figure
from dexaflow.executors.gateway import Gateway
from dexaflow.executors.plane import ControlPlane
from dexaflow.model.codebase import Codebase
from dexaflow.model.commands import RegisterDag, TriggerRun
from dexaflow.model.dag import Origin
from dexaflow.model.garbage import collect_less
from dexaflow.model.leadership import Replica
from dexaflow.model.run import TaskInstance
from dexaflow.model.settings import Settings
from dexaflow.model.spec import DagSpec, TaskSpec
from dexaflow.model.states import TaskState, TriggeredBy
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.leadership import Leadership
from dexaflow.store import Logs, Store
from dexaflow.store.tables import TABLES
from tests.support.postgres import throwaway_postgres

AGENTS, SLOTS = 200, 50
CHAINS, DEPTH = 20, 4
"""Each run has so many chains side by side, of so many tasks."""
_PATIENCE = 600
_PROJECT = "fleet"


def fleet(_: object, repeats: int, runs: int = AGENTS * SLOTS // CHAINS) -> Iterator[Figure]:
    with throwaway_postgres(durable=True) as postgres, tempfile.TemporaryDirectory() as logs:
        url = postgres.create_database()
        with closing(Store(url, [secrets.token_urlsafe()])) as store:
            store.migrate()
            yield from uvloop.run(_measure(store, Logs(Path(logs)), repeats, runs))


async def _measure(store: Store, logs: Logs, repeats: int, runs: int) -> list[Figure]:
    async with _leading(store, logs) as scheduler, asyncio.timeout(_PATIENCE):
        await _complete(scheduler, runs)
        rates = []
        for done in range(2, repeats + 2):
            began = time.monotonic()
            await _complete(scheduler, runs)
            rates.append(runs * CHAINS * DEPTH / (time.monotonic() - began))
            if _count(store, TaskState.SUCCESS) != done * runs * CHAINS * DEPTH:
                raise RuntimeError("Not every task has succeeded.")

        began = time.monotonic()
        await _trigger(scheduler, simulated_agents.ENDLESS, runs)
        while _count(store, TaskState.RUNNING) < runs * CHAINS:
            await asyncio.sleep(0.2)
        filling = time.monotonic() - began
    return [
        Figure(f"Tasks that one leader completes, with {AGENTS} agents", "a second", rates),
        Figure(f"From no run to {runs * CHAINS:,} running tasks", "s", [filling]),
    ]


@asynccontextmanager
async def _leading(store: Store, logs: Logs) -> AsyncIterator[Scheduler]:
    """As `dexaflow server` does, less its HTTP."""
    leadership = Leadership(store, Replica(id=uuid4(), host="127.0.0.1", port=0, agent_port=0))
    settings = Settings(parallelism=AGENTS * SLOTS, default_pool_task_slot_count=-1)
    scheduler = Scheduler(store, logs, settings, guard=leadership.guard)
    collect_less()
    async with leadership.running():
        await leadership.until(lambda: leadership.has_term)
        async with scheduler.running(_SimulatedAgents()):
            scheduler.serve(Codebase(key=_PROJECT, python="", root="/", dags_folder="/"))
            for dag_id in ("quick", simulated_agents.ENDLESS):
                origin = Origin(project=_PROJECT, file=f"{dag_id}.py")
                register = RegisterDag(spec=_spec(dag_id), digest=dag_id, origin=origin)
                await asyncio.wrap_future(scheduler.submit(register))
            yield scheduler


class _SimulatedAgents:
    """An executor whose agents all live in one other process."""

    async def start(self, plane: ControlPlane) -> None:
        listener, token = socket.create_server(("127.0.0.1", 0)), secrets.token_urlsafe()
        url = f"ws://127.0.0.1:{listener.getsockname()[1]}"
        self._gateway = Gateway(plane, token, expects=lambda _: True)
        await self._gateway.listen(listener)
        self._process = multiprocessing.get_context("spawn").Process(
            target=simulated_agents.run, args=(url, token, AGENTS, SLOTS)
        )
        self._process.start()
        while len(self._gateway.connected) < AGENTS:
            if not self._process.is_alive():
                raise RuntimeError("The simulated agents have died.")
            await asyncio.sleep(0.05)

    async def stop(self) -> None:
        self._process.kill()
        self._process.join()
        await self._gateway.close()


def _spec(dag_id: str) -> DagSpec:
    tasks = (
        TaskSpec(
            task_id=f"task_{chain}_{step}",
            upstream=(f"task_{chain}_{step - 1}",) if step else (),
            template_fields=("templates_dict", "op_args", "op_kwargs"),
        )
        for chain in range(CHAINS)
        for step in range(DEPTH)
    )
    return DagSpec(
        dag_id=dag_id,
        tasks=tuple(tasks),
        max_active_tasks=CHAINS,
        max_active_runs=AGENTS * SLOTS,
        is_paused_upon_creation=False,
    )


async def _complete(scheduler: Scheduler, runs: int) -> None:
    await _trigger(scheduler, "quick", runs)
    while not scheduler.is_idle:
        await asyncio.sleep(0.02)


async def _trigger(scheduler: Scheduler, dag_id: str, runs: int) -> None:
    """Ten at a time, as so many clients of the API would."""
    for _ in range(0, runs, 10):
        commands = [
            TriggerRun(dag_id=dag_id, run_id=uuid4().hex, triggered_by=TriggeredBy.REST_API)
            for _ in range(10)
        ]
        await asyncio.gather(*(asyncio.wrap_future(scheduler.submit(it)) for it in commands))


def _count(store: Store, state: TaskState) -> int:
    table = TABLES[TaskInstance]
    with store.transaction() as tx:
        return tx.read(sa.select(sa.func.count()).where(table.c.state == state)).scalar_one()
