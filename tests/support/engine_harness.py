"""The engine with a store in memory, a clock that tests move, and an agent that they play.

    harness = Harness()
    run = harness.start(dag(task("a"), task("b", "a")))
    harness.succeed("a")
    assert harness.states() == {"a": "success", "b": "running"}

Task instances are named `task`, `task[map index]`, and with `@iteration` inside a loop.
"""

from datetime import UTC, datetime, timedelta
from hashlib import sha256
from random import Random

from msgspec import msgpack

from dexaflow.engine import Engine
from dexaflow.model.commands import ClearTasks, MarkTasks, RegisterDag, TriggerRun
from dexaflow.model.dag import Origin
from dexaflow.model.events import AgentJoined, AgentServes, MapLengthPushed, Reported
from dexaflow.model.ids import Ids
from dexaflow.model.instructions import Send, WriteLog
from dexaflow.model.protocol import (
    CallbackWork,
    Exited,
    Hello,
    Start,
    Started,
    Stop,
    TaskWork,
    TriggerWork,
)
from dexaflow.model.run import Branch, Run, TaskInstance, TaskSelector
from dexaflow.model.sdk.writes import (
    EndTask,
    LoopDecision,
    RetryTask,
    SkipDownstreamTasks,
    SucceedTask,
)
from dexaflow.model.settings import Settings
from dexaflow.model.spec import DagSpec, GroupSpec, Literals, LoopSpec, Output, Product, TaskSpec
from dexaflow.model.states import SchedulingState, TaskState, TriggeredBy
from tests.support.engine_invariants import check_invariants
from tests.support.memory_store import MemoryStore

EPOCH = datetime(2025, 6, 1, tzinfo=UTC)
PROJECT = "project"


def task(task_id, *upstream, **fields):
    return TaskSpec(task_id=task_id, upstream=upstream, **fields)


def dag(*tasks, dag_id="dag", **fields):
    return DagSpec(dag_id=dag_id, tasks=tasks, **fields)


def over(*sources):
    """An `.expand()` over what tasks return, or over literals of these lengths."""
    return Product(tuple(Output(s) if isinstance(s, str) else Literals(s) for s in sources))


def loop(group_id, terminal, gate, *, max_iterations=5, has_until=True):
    spec = LoopSpec(
        max_iterations=max_iterations,
        terminal_task_id=terminal,
        gate_task_id=gate,
        has_until=has_until,
    )
    return GroupSpec(group_id=group_id, loop=spec)


def day(number):
    """A logical date that lies before the harness's clock."""
    return datetime(2025, 1, number, tzinfo=UTC)


def name_of(instance):
    index = f"[{instance.map_index}]" if instance.map_index >= 0 else ""
    return instance.task_id + index + (f"@{instance.iteration}" if instance.iteration else "")


def _selectors(tasks):
    return tuple(TaskSelector(each) if isinstance(each, str) else each for each in tasks)


class Harness:
    def __init__(self, *, slots=1000, seed=0, **settings):
        self.settings = Settings(**settings)
        self.store = MemoryStore()
        self.now = EPOCH
        self.reports_starts = True
        """Whether the agent says at once that each task has started."""
        self.work = {}
        """The `Start` of each execution that has not exited."""
        self.stopped = {}
        """The reason for each execution that was told to stop."""
        self.started = []
        """The name of every task instance that was dispatched, in order."""
        self.logs = []
        self.other_instructions = []
        self.run_key = None
        """The run that was triggered last, which methods use unless they are given another."""
        self.slots = slots
        self._codebases = {PROJECT}
        self._ids = Ids(Random(seed))
        self.engine = Engine(self.settings, self.store.snapshot(), self.store, self._ids)
        self.new_agent()

    # The scheduler's part.

    def tell(self, event):
        """Handle an event, and leave the batch open."""
        self._commit()
        try:
            answer = self.engine.handle(event, self.now)
        except Exception:
            step = self.engine.take()
            assert not step.changes, "a refused command changed something"
            assert not step.instructions
            raise
        self._commit()
        return answer

    def send(self, event):
        answer = self.tell(event)
        self.advance()
        return answer

    def advance(self):
        while True:
            self.engine.advance(self.now)
            fresh = self._commit()
            for start in fresh if self.reports_starts else ():
                self.engine.handle(Reported(start.execution_id, Started(self.now, 1)), self.now)
            deadline = self.engine.next_deadline
            if not fresh and (deadline is None or deadline > self.now):
                return

    def wait(self, **duration):
        """Let time pass, stopping at each deadline on the way."""
        end = self.now + timedelta(**duration)
        while self.now < end:
            self.now = max(self.now, min(self.engine.next_deadline or end, end))
            self.advance()

    def restart(self):
        """The control plane loses its memory, and the agent joins it again."""
        self._commit()
        self.engine = Engine(self.settings, self.store.snapshot(), self.store, self._ids)
        self.join()

    def new_agent(self):
        self.agent_id = self._ids.new(self.now)
        self.work.clear()
        self.join()

    def join(self):
        hello = Hello(
            agent_id=self.agent_id,
            slots=self.slots,
            hostname="host",
            unixname="user",
            executions=frozenset(self.work),
        )
        self.tell(AgentJoined(hello))
        self.send(AgentServes(self.agent_id, frozenset(self._codebases)))

    def _commit(self):
        changes, instructions = self.engine.take()
        self.store.apply(changes)
        fresh = []
        for instruction in instructions:
            match instruction:
                case Send(message=Start() as start):
                    assert start.execution_id not in self.work, "an execution started twice"
                    self.work[start.execution_id] = start
                    if isinstance(start.work, TaskWork):
                        self.started.append(name_of(self.store.get(TaskInstance, start.log_id)))
                        fresh.append(start)
                case Send(message=Stop() as stop):
                    self.stopped[stop.execution_id] = stop.reason
                case WriteLog():
                    self.logs.append(instruction)
                case _:
                    self.other_instructions.append(instruction)
        return fresh

    def check(self):
        self.advance()
        check_invariants(self.engine, self.store)

    # A user's part.

    def register(self, spec, *, bundle=None, state=SchedulingState.ACTIVE):
        if bundle and bundle not in self._codebases:
            self._codebases.add(bundle)
            self.tell(AgentServes(self.agent_id, frozenset(self._codebases)))
        digest = sha256(msgpack.encode(spec, order="deterministic")).hexdigest()
        origin = Origin(project=PROJECT, file="dag.py", bundle=bundle)
        return self.send(RegisterDag(spec=spec, digest=digest, origin=origin, state_if_new=state))

    def trigger(self, dag_id="dag", **fields):
        run = self.send(TriggerRun(dag_id=dag_id, triggered_by=TriggeredBy.CLI, **fields))
        self.run_key = run.key
        return run.key

    def start(self, spec, *, bundle=None, **fields):
        self.register(spec, bundle=bundle)
        return self.trigger(spec.dag_id, **fields)

    def clear(self, *tasks, run=None, **fields):
        """Gives the names of the affected instances. A task is an id or a `TaskSelector`."""
        dag_id, run_id = run or self.run_key
        command = ClearTasks(
            dag_id=dag_id, run_id=run_id, tasks=_selectors(tasks) or None, **fields
        )
        return [name_of(instance) for instance in self.send(command)]

    def mark(self, state, *tasks, run=None, **fields):
        run = run or self.run_key
        command = MarkTasks(run=run, state=TaskState(state), tasks=_selectors(tasks), **fields)
        return [name_of(instance) for instance in self.send(command)]

    # What is on record.

    def run(self, run=None):
        return self.store.get(Run, *(run or self.run_key))

    def instances(self, run=None):
        key = run or self.run_key
        return {name_of(i): i for (of, _), i in self.store.current.items() if of == key}

    def instance(self, name, run=None):
        return self.instances(run)[name]

    def states(self, run=None):
        return {name: instance.state.value for name, instance in self.instances(run).items()}

    def tries(self, name, run=None):
        found = self.store.all(TaskInstance, **(run or self.run_key)._asdict())
        return [instance for instance in found if name_of(instance) == name]

    # The agent's part.

    def executions(self, kind=TaskWork):
        return [start for start in self.work.values() if isinstance(start.work, kind)]

    def running(self, run=None):
        """The names of a run's task instances that have a process."""
        return sorted(name for name, _ in self._named(TaskWork, run))

    def execution(self, name, run=None, kind=TaskWork):
        (start,) = (start for found, start in self._named(kind, run) if found == name)
        return start

    def context(self, name, run=None):
        return self.execution(name, run).work.startup.ti_context

    def trigger_of(self, name, run=None):
        return self.execution(name, run, TriggerWork)

    def callbacks(self):
        return [start.work for start in self.executions(CallbackWork)]

    def _named(self, kind, run):
        for start in self.executions(kind):
            instance = self.store.get(TaskInstance, start.log_id)
            if instance and instance.run_key == (run or self.run_key):
                yield name_of(instance), start

    def report(self, start, report):
        self.send(Reported(start.execution_id, report))

    def exit(self, start, result=None, failure=None):
        del self.work[start.execution_id]
        self.report(start, Exited(self.now, result, failure))

    def end(self, name, result=None, run=None, *, failure=None):
        self.exit(self.execution(name, run), result, failure)

    def succeed(self, name, run=None, *, items=None, stop=None):
        self.succeed_in(self.execution(name, run), items=items, stop=stop)

    def succeed_in(self, start, *, items=None, stop=None):
        """`items` is the length of what it returns, and `stop` what a loop's gate decides."""
        if items is not None:
            self.tell(Reported(start.execution_id, MapLengthPushed(items)))
        decision = None if stop is None else LoopDecision(stop)
        self.tell(Reported(start.execution_id, SucceedTask(self.now, loop_decision=decision)))
        self.exit(start)

    def fail(self, name, run=None):
        self.fail_in(self.execution(name, run))

    def fail_in(self, start):
        """Raise in the task, which asks for a retry if it has one."""
        retries = start.work.startup.ti_context.should_retry
        self.exit(start, RetryTask(self.now) if retries else EndTask(TaskState.FAILED, self.now))

    def skip(self, name, run=None):
        self.end(name, EndTask(TaskState.SKIPPED, self.now), run)

    def branch(self, name, *, follow, skip, run=None):
        """As the SDK does it: only an instance that is not mapped skips others itself."""
        start = self.execution(name, run)
        self.tell(Reported(start.execution_id, Branch(followed=tuple(follow))))
        if start.work.startup.ti.map_index < 0:
            targets = [(task_id, -1) for task_id in skip]
            self.tell(Reported(start.execution_id, SkipDownstreamTasks(targets)))
        self.succeed_in(start)

    def finish(self):
        """Let every task and callback succeed, until nothing more starts."""
        while starts := self.executions(TaskWork | CallbackWork):
            for start in starts:
                if isinstance(start.work, TaskWork) and start.execution_id not in self.stopped:
                    self.succeed_in(start)
                else:
                    self.exit(start)
