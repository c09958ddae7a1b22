"""The engine's whole state, and what it has to hand over after a step."""

from collections import deque
from datetime import UTC, datetime
from uuid import UUID
from weakref import WeakValueDictionary

from msgspec import Struct

from dexaflow.engine.graph import Graph
from dexaflow.engine.memory.fleet import Fleet
from dexaflow.engine.memory.hooks import Hooks
from dexaflow.engine.memory.limits import Limits
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.ready_queue import ReadyQueue
from dexaflow.engine.memory.timers import Timers
from dexaflow.model.changes import Changes, History
from dexaflow.model.dag import Version
from dexaflow.model.errors import NotFoundError
from dexaflow.model.ids import Ids
from dexaflow.model.instructions import Instruction, Send, WriteLog
from dexaflow.model.protocol import Stop
from dexaflow.model.run import Callback, Deadline, Execution, RunKey, TaskInstance, TaskKey
from dexaflow.model.settings import Settings


class World:
    def __init__(self, settings: Settings, history: History, ids: Ids) -> None:
        self.settings = settings
        self.history = history
        self.now = datetime.fromtimestamp(0, UTC)
        self.changes = Changes()
        self.instructions: list[Instruction] = []
        self.hooks = Hooks()
        self.timers = Timers()

        self.dags: dict[str, LiveDag] = {}
        self.versions: dict[UUID, Version] = {}
        """The current one of each Dag."""
        self.runs: dict[RunKey, LiveRun] = {}
        self.deadlines: dict[RunKey, dict[UUID, Deadline]] = {}
        self.fleet = Fleet()
        self.limits = Limits(self.fleet)
        self.ready = ReadyQueue(self.limits)
        self.unstarted_callbacks: dict[RunKey, deque[Callback]] = {}
        self.unstarted_triggers: dict[RunKey, deque[TaskInstance]] = {}

        # Work for the next `advance`. Dicts keep the order, and so the results, repeatable.
        self.dirty_dags: dict[LiveDag, None] = {}
        self.dirty_runs: dict[LiveRun, None] = {}
        self.leaving: dict[LiveRun, None] = {}
        """Runs that may no longer be needed in memory."""

        self._ids = ids
        self._graphs: WeakValueDictionary[UUID, Graph] = WeakValueDictionary()

    def new_id(self) -> UUID:
        return self._ids.new(self.now)

    def save(self, record: Struct) -> None:
        self.changes.save(record)

    def log(self, log_id: UUID, message: str, level: str = "error") -> None:
        self.instructions.append(WriteLog(log_id, message, level))

    def mark_dirty(self, run: LiveRun) -> None:
        self.dirty_runs[run] = None

    def find_dag(self, dag_id: str) -> LiveDag:
        if dag := self.dags.get(dag_id):
            return dag
        raise NotFoundError(f"There is no Dag {dag_id!r}.")

    def graph(self, dag: LiveDag, version_id: UUID) -> Graph:
        graph = dag.graph if version_id == dag.version.id else self._graphs.get(version_id)
        self._graphs[version_id] = graph = graph or Graph(self.history.version(version_id))
        return graph

    def version(self, version_id: UUID) -> Version:
        if graph := self._graphs.get(version_id):
            return graph.version
        return self.versions.get(version_id) or self.history.version(version_id)

    def try_of(self, execution: Execution) -> tuple[LiveRun, TaskInstance] | None:
        """The try that an execution works or calls back for, if that is still the current one."""
        run = self.runs.get(execution.run_key)
        if run is None or execution.task_id is None:
            return None
        key = TaskKey(execution.task_id, execution.iteration, execution.map_index)
        callback = run.callbacks.get(execution.subject_id)
        try_id = callback.try_id if callback else execution.subject_id
        instance = run.instance_at(key)
        return (run, instance) if instance and try_id in (None, instance.id) else None

    def release(self, subject_id: UUID, reason: str) -> Execution | None:
        """Want nothing more from the execution of a try or a callback, which may end by itself."""
        if execution := self.fleet.wanted.pop(subject_id, None):
            execution.stop_reason = reason
            self.save(execution)
        return execution

    def stop(self, subject_id: UUID, reason: str, *, calls_off: bool = True) -> None:
        if execution := self.release(subject_id, reason):
            stop = Stop(execution.id, reason, calls_off)
            self.instructions.append(Send(execution.agent_id, stop))
