"""The real scheduler, engine and store, stepped by hand, with the test playing the agent."""

from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from uuid import uuid4

from msgspec import Raw, msgpack

from dexaflow.model.codebase import Codebase
from dexaflow.model.commands import RegisterDag, TriggerRun
from dexaflow.model.dag import Origin
from dexaflow.model.protocol import Ack, Answer, Exited, Hello, Read, Start, Started, Write
from dexaflow.model.run import Run
from dexaflow.model.sdk.writes import SetXCom, SucceedTask
from dexaflow.model.settings import Settings
from dexaflow.model.spec import DagSpec
from dexaflow.model.states import TriggeredBy
from dexaflow.scheduler import Scheduler
from dexaflow.store import Logs, StoreError, lookups
from dexaflow.store.lookups import Selection
from tests.support.records import NOW

CODEBASE = Codebase(key="project", python="python", root="/", dags_folder="/")


class UnreliableStore:
    """Reports that its next commit failed, either truly or after making it."""

    def __init__(self, store):
        self._store = store
        self.next_commit = None

    @contextmanager
    def transaction(self, guard=None):
        fault, self.next_commit = self.next_commit, None
        with self._store.transaction(guard) as transaction:
            yield transaction
            if fault == "fails":
                raise StoreError("The disk is full.")
        if fault == "holds but reports failure":
            raise StoreError("The connection broke.")


class Rig:
    def __init__(self, store, folder, **settings):
        self.store = store
        self.unreliable = UnreliableStore(store)
        self.logs = Logs(folder)
        self.now = NOW
        self._settings = Settings(**settings)
        self.restart()
        self.agent = Agent(self)
        self.agent.connect()

    def restart(self):
        self.scheduler = Scheduler(
            self.unreliable, self.logs, self._settings, clock=lambda: self.now
        )
        self.scheduler.serve(CODEBASE)

    def command(self, command):
        future = self.scheduler.submit(command)
        self.scheduler.step()
        return future.result(timeout=0)

    def register(self, *tasks, dag_id="sales", **fields):
        spec = DagSpec(dag_id=dag_id, tasks=tasks, **fields)
        self.command(
            RegisterDag(spec=spec, digest="1", origin=Origin(project="project", file="f.py"))
        )

    def trigger(self, run_id="run", dag_id="sales", days_ago=None):
        date = None if days_ago is None else NOW - timedelta(days=days_ago)
        self.command(
            TriggerRun(
                dag_id=dag_id, run_id=run_id, logical_date=date, triggered_by=TriggeredBy.TEST
            )
        )

    def run(self, run_id="run", dag_id="sales"):
        with self.store.transaction() as tx:
            return tx.get(Run, dag_id, run_id)

    def instances(self, run_id="run"):
        with self.store.transaction() as tx:
            return lookups.instances(tx, Selection(dag_id="sales", run_ids=[run_id]))


class Agent:
    def __init__(self, rig):
        self.rig = rig
        self.id = uuid4()
        self.received = []
        self.is_connected = False
        self.unacknowledged = []
        self.refusals = {}
        self._ended = set()
        self._numbers = count(1)

    def connect(self):
        held = {start.execution_id for start in self.starts()} - self._ended
        held |= {write.caller_id for write in self.unacknowledged}
        hello = Hello(
            agent_id=self.id, slots=32, hostname="here", unixname="me", executions=frozenset(held)
        )
        self.is_connected = True
        self.rig.scheduler.connected(hello, self._receive, self._hung_up)
        self.rig.scheduler.step()
        self.send(*self.unacknowledged)

    def starts(self):
        return [message for message in self.received if isinstance(message, Start)]

    def task(self, task_id, map_index=-1):
        """The latest execution of a task."""
        *_, start = (
            start
            for start in self.starts()
            if (start.work.startup.ti.task_id, start.work.startup.ti.map_index)
            == (task_id, map_index)
        )
        return Task(self, start)

    def write(self, caller_id, *bodies):
        """The refusal of the last, if any."""
        writes = [Write(next(self._numbers), caller_id, body) for body in bodies]
        self.unacknowledged += writes
        self._ended.update(caller_id for body in bodies if isinstance(body, Exited))
        self.send(*writes)
        return self.refusals.get(writes[-1].seq)

    def ask(self, caller_id, request):
        self.send(Read(0, caller_id, request))
        *_, answer = (message for message in self.received if isinstance(message, Answer))
        return msgpack.decode(answer.body)

    def send(self, *messages):
        self.rig.scheduler.received(self.id, messages)
        self.rig.scheduler.step()

    def _receive(self, messages):
        self.received += messages
        for ack in (message for message in messages if isinstance(message, Ack)):
            self.unacknowledged = [write for write in self.unacknowledged if write.seq > ack.seq]
            self.refusals |= ack.refusals

    def _hung_up(self):
        self.is_connected = False


class Task:
    def __init__(self, agent, start):
        self._agent = agent
        self.id = start.execution_id
        self.ti = start.work.startup.ti
        self.arguments = {
            (it.task_id, it.index): msgpack.decode(it.value) for it in start.work.arguments
        }

    def ask(self, request):
        return self._agent.ask(self.id, request)

    def write(self, *bodies):
        return self._agent.write(self.id, *bodies)

    def xcom(self, value, key="return_value", **fields):
        own = {
            name: getattr(self.ti, name) for name in ("dag_id", "run_id", "task_id", "map_index")
        }
        return SetXCom(key=key, value=Raw(msgpack.encode(value)), **own | fields)

    def succeed(self, *writes, **result):
        now = self._agent.rig.now
        self.write(Started(now, pid=1), *writes, SucceedTask(end_date=now, **result), Exited(now))
