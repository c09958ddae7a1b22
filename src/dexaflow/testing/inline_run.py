"""Runs one Dag in this process: its tasks on the calling thread, and the scheduler on another.

The tasks stay where they are because the SDK sets signal handlers, and async tasks refuse a
running event loop. It is also where debuggers and coverage look.
"""

import asyncio
import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from typing import Any

import uvloop
from msgspec import structs

from dexaflow.executors.inline import InlineExecutor
from dexaflow.model.changes import StoredRun
from dexaflow.model.codebase import Codebase
from dexaflow.model.commands import DeleteDag, RegisterDag, TriggerRun
from dexaflow.model.dag import Dag, Origin
from dexaflow.model.data import Connection, RenderedFields, Variable, XCom
from dexaflow.model.errors import UserError
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import SchedulingState
from dexaflow.runtime.inline import dags, secrets
from dexaflow.runtime.inline.agent import SLOTS, Turns
from dexaflow.runtime.inline.import_hooks import declared_dags
from dexaflow.runtime.inline.results import FinishedRun
from dexaflow.runtime.inline.worker import InlineWorker, Pushes
from dexaflow.scheduler import Observer, Scheduler, single_run
from dexaflow.scheduler.batch import Batch
from dexaflow.store import Store
from dexaflow.store.scratch import ScratchStore
from dexaflow.testing.dag_bag import DagBag
from dexaflow.testing.printing import PrintedLogs
from dexaflow.workspace import load_settings

_A_YEAR = timedelta(days=365).total_seconds()

_store = functools.cache(ScratchStore)
_in_use = threading.Lock()


def forget_history() -> None:
    """Until then, a Dag's last run stays for other Dags' sensors to see."""
    if _store.cache_info().currsize and not _in_use.locked():
        _store().empty()


def read_finished(store: Store, stored: StoredRun) -> FinishedRun:
    """What a run has left, before its store is thrown away."""
    with store.transaction() as transaction:
        return FinishedRun(stored, transaction.all(XCom), transaction.all(RenderedFields))


class InlineRun:
    def __init__(self, codebase: Codebase, pushes: Pushes, observer: Observer) -> None:
        settings = structs.replace(
            load_settings([], os.environ).settings,
            use_job_schedule=False,
            parallelism=SLOTS,
            # A callback may stand at a breakpoint, and there is no process to end.
            task_success_overtime=_A_YEAR,
            killed_task_cleanup_time=_A_YEAR,
        )
        self._codebase = codebase
        self._turns = Turns()
        self._worker = InlineWorker(self._turns, pushes, self._ensure_dag)
        self._scheduler = Scheduler(_store(), PrintedLogs(), settings)
        self._scheduler.observers.append(observer)
        self._ended: Future[FinishedRun] = Future()
        self._fault: BaseException | None = None
        self._started = threading.Event()

    def run(
        self, dag: Any, trigger: TriggerRun, shape: Callable[[DagSpec], DagSpec]
    ) -> FinishedRun:
        """`shape` changes what the engine is told of the Dag."""
        if not _in_use.acquire(blocking=False):
            raise UserError(
                f"Dag {dag.dag_id!r} is being tested while another Dag's test is under way. "
                'In a Dag file, call dag.test() under `if __name__ == "__main__":`.'
            )
        try:
            return self._run(shape(self._adopt(dag)), trigger)
        except BaseException:
            _store.cache_clear()
            raise
        finally:
            _in_use.release()

    def _run(self, spec: DagSpec, trigger: TriggerRun) -> FinishedRun:
        thread = threading.Thread(
            target=lambda: uvloop.run(self._schedule(spec, trigger)),
            name="dexaflow-scheduler",
            daemon=True,
        )
        thread.start()
        try:
            self._worker.work()
        except BaseException:
            self._started.wait()
            with suppress(RuntimeError):  # Its loop is closed if it has just ended by itself.
                self._loop.call_soon_threadsafe(self._interrupt)
            raise
        finally:
            thread.join()
        return structs.replace(self._ended.result(), errors=self._worker.errors)

    async def _schedule(self, spec: DagSpec, trigger: TriggerRun) -> None:
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        self._loop.set_exception_handler(self._on_loop_error)
        self._started.set()
        try:
            self._copy_secrets_in()
            self._scheduler.serve(self._codebase)
            async with self._scheduler.running(InlineExecutor(self._turns)):
                await self._register(spec)
                stored = await single_run.run_to_end(self._scheduler, trigger)
            self._copy_variables_out()
            self._ended.set_result(read_finished(_store(), stored))
        except BaseException as error:
            self._ended.set_exception(self._fault or error)
        finally:
            self._turns.close()

    def _on_loop_error(self, _loop: object, context: dict[str, Any]) -> None:
        """A message that was lost to a fault would leave the test waiting for ever."""
        if not self._fault and (fault := context.get("exception")):
            self._fault = fault
            self._interrupt()

    def _interrupt(self) -> None:
        self._turns.close()
        if self._task:
            self._task.cancel()

    def _adopt(self, dag: Any) -> DagSpec:
        """One task runs at a time, a retry follows at once, and nobody is alerted."""
        self._worker.files[dag.dag_id], spec = dags.adopt(self._codebase, dag)
        tasks = tuple(
            structs.replace(task, retry_delay=timedelta(0), retry_exponential_backoff=0)
            for task in spec.tasks
        )
        return structs.replace(spec, tasks=tasks, max_active_tasks=min(spec.max_active_tasks, 1))

    def _ensure_dag(self, is_wanted: Callable[[Any], bool], afresh: bool) -> None:
        known = (dag for file in self._worker.files.values() for dag in file.dags.values())
        if any(map(is_wanted, known)):
            return
        # Among those that this process has made, and only then in the project's files.
        dag = next(filter(is_wanted, declared_dags.values()), None)
        dag = dag or next(filter(is_wanted, DagBag(self._codebase.dags_folder).dags.values()), None)
        if dag:
            registering = self._register(self._adopt(dag), afresh)
            asyncio.run_coroutine_threadsafe(registering, self._loop).result()

    async def _register(self, spec: DagSpec, afresh: bool = True) -> None:
        def forget_earlier_test(batch: Batch) -> None:
            if afresh and batch.transaction.get(Dag, spec.dag_id):
                batch.command(DeleteDag(spec.dag_id))

        file = self._worker.files[spec.dag_id].path.name
        command = RegisterDag(
            spec=spec,
            digest="",
            origin=Origin(project=self._codebase.key, file=file),
            state_if_new=SchedulingState.ACTIVE,
        )
        forgotten = asyncio.wrap_future(self._scheduler.edit(forget_earlier_test))
        await asyncio.gather(forgotten, single_run.register(self._scheduler, [command], ()))

    def _copy_secrets_in(self) -> None:
        with _store().transaction() as transaction:
            transaction.delete(*transaction.all(Variable), *transaction.all(Connection))
            transaction.save(*secrets.variables.values(), *secrets.connections.values())

    def _copy_variables_out(self) -> None:
        with _store().transaction() as transaction:
            variables = transaction.all(Variable)
        secrets.variables.clear()
        secrets.variables.update((variable.key, variable) for variable in variables)
