"""A process of the control plane: the real scheduler, its lease and its end of connections."""

from collections import deque
from random import Random

from msgspec import msgpack

from dexaflow.model.codebase import Codebase
from dexaflow.model.ids import Ids
from dexaflow.model.protocol import FromAgent, Hello, Start, ToAgent
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.leadership import NotLeaderError
from dexaflow.scheduler.observer import Observer
from dexaflow.store import StoreError, leases
from tests.simulation.dags import CODEBASES
from tests.simulation.database import FaultyStore, PlantedError

_FROM_AGENT = msgpack.Decoder(list[FromAgent])
_TO_AGENT = msgpack.Decoder(list[ToAgent])


class Connection:
    """Frames arrive in order, at any time, or never. Each end learns of a cut by itself."""

    def __init__(self, agent_id, replica):
        self.agent_id = agent_id
        self.replica = replica
        self.is_cut = False
        self.up = deque()
        self.down = deque()

    def send_up(self, messages):
        if not self.is_cut:
            self.up.append(_FROM_AGENT.decode(msgpack.encode(messages)))

    def send_down(self, messages):
        if not self.is_cut:
            self.down.append(_TO_AGENT.decode(msgpack.encode(messages)))

    def cut(self, random):
        """Some of what was under way still arrives."""
        self.is_cut = True
        for frames in (self.up, self.down):
            for _ in range(random.randint(0, len(frames))):
                frames.pop()


class _NoLogs:
    def prepare(self, log_id, execution_id):
        pass

    def write(self, chunk):
        pass


class Replica(Observer):
    """It takes the lease as it starts. One that has lost it goes on, and has not been told."""

    def __init__(self, world):
        self.connections = []
        self._world = world
        self._attached = {}
        self._faults = []
        world.database.rows("UPDATE lease SET expires_at = 0")
        with world.database.store.transaction() as tx:
            self.generation = leases.take(tx, world.ids.new(world.now), 3600)
        self.scheduler = Scheduler(
            FaultyStore(world.database, world.commit_fault, world.witness.committed),
            _NoLogs(),
            world.settings,
            clock=lambda: world.now,
            ids=Ids(Random(world.random.random())),
            guard=self.guard,
        )
        self.scheduler.observers.append(self)
        for key in CODEBASES:
            self.scheduler.serve(Codebase(key=key, python="python", root="/", dags_folder="/"))

    def __str__(self):
        return f"scheduler {self.generation}"

    def guard(self, tx):
        if not leases.is_held(tx, self.generation):
            raise NotLeaderError

    def failed(self, error):
        self._world.note(f"{self} starts over: {error!r}")
        if not isinstance(error, StoreError | PlantedError):
            self._faults.append(error)

    def step(self):
        self.scheduler.step()
        if self._faults:
            raise self._faults[0]

    def accept(self, agent_id):
        self.connections.append(Connection(agent_id, self))
        return self.connections[-1]

    def hear(self, connection):
        """The next frame, or the cut that follows the last, as the gateway passes them on."""
        is_attached = self._attached.get(connection.agent_id) is connection
        if connection.up:
            first, *_ = frame = connection.up.popleft()
            if isinstance(first, Hello):
                self._attach(connection, first)
            elif is_attached:
                self.scheduler.received(connection.agent_id, frame)
        elif connection.is_cut:
            self.connections.remove(connection)
            if is_attached:
                self._detach(connection.agent_id)

    def give_up(self, agent_id):
        """As an executor does, once it knows that the agent and its processes are dead."""
        self.connections = [it for it in self.connections if it.agent_id != agent_id]
        self._detach(agent_id)
        self.scheduler.lost(agent_id, "It was killed.")

    def _attach(self, connection, hello):
        def send(messages):
            for message in messages:
                if isinstance(message, Start):
                    self._world.witness.dispatched(message, hello.agent_id)
            connection.send_down(messages)

        def hang_up():
            del self._attached[hello.agent_id]
            connection.cut(self._world.random)

        self._detach(hello.agent_id)
        self._attached[hello.agent_id] = connection
        self.scheduler.connected(hello, send, hang_up)

    def _detach(self, agent_id):
        if connection := self._attached.pop(agent_id, None):
            connection.cut(self._world.random)
            self.scheduler.disconnected(agent_id)
