"""The calling thread's part of a run: it takes the agent's turns, one after another."""

import asyncio
import contextvars
import threading
from bdb import BdbQuit
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any

from airflow.sdk import Asset
from airflow.sdk.execution_time import comms, task_runner
from msgspec import Raw, msgpack

from dexaflow.model.data import RETURN_KEY
from dexaflow.model.protocol import TaskWork
from dexaflow.model.questions import DeadlineTime
from dexaflow.model.sdk.startup import StartupDetails
from dexaflow.runtime import sdk_patches, tasks
from dexaflow.runtime.callbacks import run_callback
from dexaflow.runtime.deadlines import deadline_time
from dexaflow.runtime.inline import process_state
from dexaflow.runtime.inline.agent import Turn, Turns
from dexaflow.runtime.inline.comms_router import CommsRouter
from dexaflow.runtime.inline.secrets import IdleComms
from dexaflow.runtime.loading import DagFile
from dexaflow.runtime.orders import (
    NO_REQUEST,
    DoJob,
    Enter,
    HostTriggers,
    Import,
    Imported,
    JobDone,
    Order,
    RunCallback,
    RunTask,
    Sharing,
    frame,
    read_order,
)
from dexaflow.runtime.source import explain
from dexaflow.runtime.worker.comms import new_comms

Pushes = Mapping[str, Sequence[Mapping[str, Any]]]
"""For a task that is not to run, the XComs that each of its instances pushes instead."""
EnsureDag = Callable[[Callable[[Any], bool], bool], None]
"""Makes the first Dag that passes this test known to the engine, if need be with no history."""

_NEEDS_A_DAG = (comms.TriggerDagRun, comms.GetDag)
_WATCHES_A_RUN = (comms.GetDagRunState, comms.GetDRCount, comms.GetTICount, comms.GetTaskStates)
_READS_OF_A_POLL = 3
_SECONDS_FOR_TRIGGERS_TO_END = 3.0


class InlineWorker:
    def __init__(self, turns: Turns, pushes: Pushes, ensure_dag: EnsureDag) -> None:
        self.files: dict[str, DagFile] = {}
        """By Dag id."""
        self.errors: dict[Any, BaseException] = {}
        """What each try raised, by its id."""
        self._turns = turns
        self._pushes = pushes
        self._ensure_dag = ensure_dag
        self._router = CommsRouter(IdleComms(), self._before_request)
        self._trigger_threads: list[threading.Thread] = []
        self._reads: list[Counter[str]] = []
        """What each execution that is under way has read, the innermost last."""
        self._interruption: BaseException | None = None

    def work(self) -> None:
        """Until the line is closed."""
        finalize = task_runner.finalize

        def note_error(ti: Any, state: Any, context: Any, log: Any, error: Any = None) -> None:
            if error is not None:
                self.errors[ti.id] = error
            if error is not None and _is_for_the_caller(error):
                self._interruption = error
            else:
                finalize(ti, state, context, log, error)

        with (
            sdk_patches.talking_to(self._router),
            sdk_patches.replaced(task_runner, "finalize", note_error),
        ):
            while turn := self._turns.take():
                self._serve(turn)
            for thread in self._trigger_threads:
                thread.join(_SECONDS_FOR_TRIGGERS_TO_END)

    def _serve(self, turn: Turn) -> None:
        order = read_order(turn.end)
        assert order is None or isinstance(order, Enter)
        dags_folder = order.codebase.dags_folder if order else ""
        if isinstance(order := read_order(turn.end), Import):
            turn.end.sendall(frame(NO_REQUEST, Imported(Sharing.NONE, {}, 0)))
            order = read_order(turn.end)
        if isinstance(order, HostTriggers):
            self._host_triggers(turn, dags_folder)
            return
        self._reads.append(Counter())
        succeeded = False
        try:
            with (
                self._router.task_on(new_comms(turn.end)),
                process_state.for_an_execution(turn.end.fileno()),
            ):
                succeeded = contextvars.copy_context().run(self._carry_out, order, turn)
                if self._interruption:
                    raise self._interruption
        finally:
            self._reads.pop()
            turn.finish(0 if succeeded else 1)

    def _carry_out(self, order: Order | None, turn: Turn) -> bool:
        match order:
            case RunTask(TaskWork(startup)):
                return self._run_task(self.files[startup.ti.dag_id], startup)
            case RunCallback(work):
                return run_callback(self.files[work.run.dag_id], work)
            case DoJob(question):
                turn.end.sendall(frame(NO_REQUEST, self._answer(question)))
        return True

    def _run_task(self, loaded: DagFile, startup: StartupDetails) -> bool:
        identity = startup.ti
        task = loaded.dag(identity.dag_id).get_task(identity.task_id)
        is_first_dag = identity.dag_id == next(iter(self.files))
        if is_first_dag and (pushes := self._pushes.get(identity.task_id)):
            ti = tasks.runtime_instance(loaded, task, startup, "running")
            index = max(identity.map_index, 0)
            _push(ti, pushes[index] if index < len(pushes) else {})
            return True
        with process_state.for_a_task(task):
            return tasks.run_task(loaded, startup)

    def _answer(self, question: Any) -> JobDone:
        from dexaflow.runtime.timetables import answer

        loaded = self.files[question.dag_id]
        ask: Any = deadline_time if isinstance(question, DeadlineTime) else answer
        try:
            return JobDone(Raw(msgpack.encode(ask(question, loaded.dag(question.dag_id)))))
        except Exception as error:
            message = explain(error, loaded.codebase.root, loaded.codebase.dags_folder)
            return JobDone(Raw(msgpack.encode(None)), message)

    def _host_triggers(self, turn: Turn, dags_folder: str) -> None:
        """They have a thread of their own, so that tasks go on while they wait."""
        from dexaflow.runtime.worker.triggers import host_triggers

        def host() -> None:
            with turn.end:
                host_triggers(turn.end, dags_folder, self._router.triggers_on)

        thread = threading.Thread(target=host, name="dexaflow-triggers", daemon=True)
        self._trigger_threads.append(thread)
        thread.start()

    def _before_request(self, request: Any) -> None:
        for name, value in vars(request).items():
            if isinstance(value, datetime) and type(value) is not datetime:
                setattr(request, name, datetime.fromisoformat(value.isoformat()))  # freezegun's
        if isinstance(request, comms.RetryTask):
            request.retry_delay_seconds = 0
        elif isinstance(request, _NEEDS_A_DAG):
            self._ensure_dag(lambda dag: dag.dag_id == request.dag_id, True)
        elif isinstance(request, comms.GetAssetByName | comms.GetAssetByUri):
            self._ensure_dag(partial(_declares_asset, request), False)
        elif isinstance(request, _WATCHES_A_RUN) or self._is_polling(request):
            # The run that this task waits for needs the thread that this task is on.
            while turn := self._turns.take(under_way=len(self._reads)):
                self._serve(turn)

    def _is_polling(self, request: Any) -> bool:
        if not self._reads or not isinstance(request, comms.GetVariable | comms.GetXCom):
            return False
        self._reads[-1][repr(request)] += 1
        return self._reads[-1][repr(request)] >= _READS_OF_A_POLL


def _declares_asset(request: Any, dag: Any) -> bool:
    """An `Asset.ref` means nothing until some Dag spells the asset out."""
    field = "name" if isinstance(request, comms.GetAssetByName) else "uri"
    links = (link for task in dag.tasks for link in (*task.inlets, *task.outlets))
    assets = (link for link in links if isinstance(link, Asset))
    return any(getattr(asset, field) == getattr(request, field) for asset in assets)


def _push(ti: Any, xcoms: Mapping[str, Any]) -> None:
    ti.is_mapped = ti.map_index >= 0
    for key, value in xcoms.items():
        if key == RETURN_KEY and not ti.task.is_mapped:
            task_runner._push_xcom_if_needed(value, ti, tasks.log)
        else:
            ti.xcom_push(key, value)
    task_runner.SUPERVISOR_COMMS.send(comms.SucceedTask(end_date=datetime.now(UTC)))


def _is_for_the_caller(error: BaseException) -> bool:
    """The SDK takes anything as the task's failure, even Ctrl-C and pytest's own exceptions."""
    if isinstance(error, Exception):
        return isinstance(error, BdbQuit)
    is_airflows = type(error).__module__.startswith("airflow.")
    return not (is_airflows or isinstance(error, SystemExit | asyncio.CancelledError))
