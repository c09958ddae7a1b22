"""An agent with the real outbox, whose processes do what the seed says."""

from datetime import timedelta
from functools import partial
from itertools import count

from msgspec import Raw, msgpack

from dexaflow.model.protocol import (
    Ack,
    Exited,
    Hello,
    Start,
    Started,
    Stop,
    TaskWork,
    TriggerFired,
    TriggerWork,
    Welcome,
)
from dexaflow.model.sdk.writes import (
    DeferTask,
    EndTask,
    LoopDecision,
    RescheduleTask,
    RetryTask,
    SetXCom,
    SucceedTask,
    TriggerDagRun,
)
from dexaflow.model.states import TaskState
from dexaflow.runtime.agent.outbox import Outbox
from tests.simulation import dags

MINUTE = timedelta(minutes=1)

_HELLOS = count()


class Process:
    def __init__(self, agent, start):
        self.id = start.execution_id
        self.work = start.work
        self.ti = start.work.startup and start.work.startup.ti
        self.is_stopped = False
        self.is_blocked = False
        """It waits for the answer to a write."""
        self.has_succeeded = False
        self.result = None
        self._agent, self._world = agent, agent.world
        self.steps = self._task() if isinstance(self.work, TaskWork) else self._other()

    def __str__(self):
        ti, kind = self.ti, type(self.work).__name__
        place = ti and f" {ti.dag_id}/{ti.run_id}/{ti.task_id}[{ti.map_index}] try {ti.try_number}"
        return f"{kind} {self.id.hex[-6:]}{place or ''}"

    def _other(self):
        self._write(Started(self._world.now, pid=1))
        yield
        if isinstance(self.work, TriggerWork) and not self.is_stopped:
            self._write(TriggerFired("event"))
            yield

    def _task(self):
        world, context = self._world, self.work.startup.ti_context
        self._write(Started(world.now, pid=1))
        yield
        chance = world.random.random()
        if self.is_stopped and chance > 0.2:
            return
        if chance < 0.8:
            yield from self._succeed(context.loop)
            return
        failed = EndTask(TaskState.FAILED, world.now)
        results = [
            None,
            RetryTask(world.now) if context.should_retry else failed,
            EndTask(TaskState.SKIPPED, world.now),
            RescheduleTask(world.now + MINUTE, world.now),
            DeferTask("Trigger", "resume", trigger_timeout=world.random.choice([None, MINUTE])),
        ]
        self.result = world.random.choice(results)

    def _succeed(self, loop):
        world, ti, witness = self._world, self.ti, self._world.witness
        own = {name: getattr(ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")}
        length = world.random.randint(0, 2) if ti.map_index < 0 else None
        value = Raw(msgpack.encode([0] * (length or 0)))
        pushed = SetXCom(key="return_value", value=value, mapped_length=length, **own)
        self._write(pushed, partial(witness.pushed, ti))
        if ti.dag_id != dags.CONSUMER and world.random.random() < 0.25:
            child = TriggerDagRun(dag_id=dags.CONSUMER, run_id=f"child-{self.id.hex[-6:]}")
            self._write(child, partial(witness.triggered, child), waits=True)
            yield
        stop = loop and LoopDecision(loop.index > 1 or world.random.random() < 0.5)
        outlets = dags.OUTLETS if ti.task_id == dags.PRODUCER else None
        self.has_succeeded = True
        success = SucceedTask(world.now, task_outlets=outlets, loop_decision=stop)
        self._write(success, partial(witness.succeeded, self), waits=True)
        yield

    def _write(self, body, on_answer=None, *, waits=False):
        def answered(refusal):
            self.is_blocked &= not waits
            if on_answer:
                on_answer(refusal)

        self.is_blocked |= waits
        self._agent.write(self, body, answered)


class Agent:
    def __init__(self, world):
        self.world = world
        self.id = world.ids.new(world.now)
        self.slots = world.random.choice([1, 2, 8])
        self.connection = None
        self.processes = {}
        self.outbox = Outbox()
        self.unsettled = set()

    def __str__(self):
        return f"agent {self.id.hex[-4:]}"

    def connect(self, replica):
        self.world.note(f"{self} connects to {replica}")
        self.connection = replica.accept(self.id)
        known = frozenset(self.unsettled)
        hello = Hello(
            number=next(_HELLOS),
            agent_id=self.id,
            slots=self.slots,
            hostname="host",
            unixname="user",
            executions=known,
        )
        self.connection.send_up([hello])

    def hear(self):
        """The next frame, or the cut that follows the last."""
        if self.connection.down:
            for message in self.connection.down.popleft():
                self._obey(message)
        elif self.connection.is_cut:
            self.connection = None
            self.outbox.disconnected()

    def ready(self):
        return [process for process in self.processes.values() if not process.is_blocked]

    def run(self, process):
        try:
            next(process.steps)
        except StopIteration:
            del self.processes[process.id]
            self.world.witness.ended(process)
            exited = Exited(self.world.now, process.result)
            self.write(process, exited, lambda _: self.unsettled.remove(process.id))

    def write(self, process, body, on_answer):
        result = f" with {type(process.result).__name__}" if process.result else ""
        self.world.note(f"{process} writes {type(body).__name__}{result}")
        self.outbox.write(process.id, body, on_answer)

    def _obey(self, message):
        match message:
            case Welcome():
                self.outbox.connected(self.connection.send_up)
            case Ack():
                self.outbox.acknowledged(message)
            case Start():
                process = Process(self, message)
                self.world.note(f"{self} starts {process}")
                self.processes[process.id] = process
                self.unsettled.add(process.id)
                self.world.witness.began(process, self)
            case Stop() if process := self.processes.get(message.execution_id):
                self.world.note(f"{self} stops {process}: {message.reason}")
                process.is_stopped = True
