"""One seed: a stretch in which anything can happen, then a calm in which everything must end."""

import asyncio
from datetime import timedelta
from random import Random

from msgspec import json

from dexaflow.model import commands
from dexaflow.model.errors import UserError
from dexaflow.model.ids import Ids
from dexaflow.model.run import RunKey, TaskSelector
from dexaflow.model.settings import Settings
from dexaflow.model.states import SchedulingState, TaskState
from dexaflow.model.waits import Cause
from tests.simulation import dags, users
from tests.simulation.agent import Agent
from tests.simulation.database import CommitFault, Crash, PlantedError
from tests.simulation.replica import Replica
from tests.simulation.witness import Witness, require

_STORM_ROUNDS = 35
_MOST_CALM_ROUNDS = 2000


def simulate(database, seed):
    """Gives the history. An error carries it as a note."""

    async def play():
        world.play()

    world = World(database, seed)
    try:
        # An outbox wants an event loop. This one never turns, so no real timer goes off.
        asyncio.run(play())
    except Exception as error:
        error.add_note("\n".join([f"The history of seed {seed}:", *world.history]))
        raise
    return world.history


def _brief(command):
    if not isinstance(command, commands.RegisterDag):
        return repr(command)
    # Unlike `repr`, this leaves out defaults, and has one order for a set.
    spec = json.encode(command.spec, order="deterministic").decode()
    return f"RegisterDag({command.origin.codebase}, {spec})"


class World:
    def __init__(self, database, seed):
        database.reset()
        self.database = database
        self.random = random = Random(seed)
        self.now = dags.BEGINNING
        self.ids = Ids(Random(seed))
        self.settings = Settings(parallelism=random.choice([2, 4, 32]))
        self.history = []
        self.agents = []
        self.replicas = []
        """The last one leads."""
        self.witness = Witness(self)
        self.witness.may_have_paused_consumer = self._may_have_paused_consumer
        self._requests = []
        self._commit_fault_rate = 0

    def note(self, what):
        self.history.append(f"{self.now.time()} {what}")

    def commit_fault(self):
        if self.random.random() >= self._commit_fault_rate:
            return None
        self.note(fault := self.random.choice(list(CommitFault)))
        return fault

    def play(self):
        self._elect()
        self.agents += [Agent(self) for _ in range(self.random.randint(1, 2))]
        self._submit(users.size_pool(self.random))
        for dag_id in users.DAG_IDS:
            self._submit(users.deploy(self.random, dag_id))
        self._submit(users.trigger(self.random))
        self._step(self.replicas[-1])
        self._storm()
        self._calm()
        self.witness.at_the_end()

    def _storm(self):
        # Each seed has its own mix, since a fault that is always frequent hides the others.
        random = self.random
        self._commit_fault_rate = random.choice([0, 0.1, 0.3])
        haste = random.choice([0.7, 0.95, 0.95])
        rates = {
            self._act_as_user: random.choice([0.1, 0.3, 0.5]),
            self._cut_connection: random.choice([0, 0.05, 0.2]),
            self._kill_agent: random.choice([0, 0.05]),
            self._elect: random.choice([0, 0, 0.07]),
            self._move_clock: random.choice([0.05, 0.2]),
        }
        for _ in range(_STORM_ROUNDS):
            for happen, rate in rates.items():
                while random.random() < rate:
                    happen()
            self._round(haste)

    def _calm(self):
        self.note("calm")
        self._commit_fault_rate = 0
        for replica in self.replicas[:-1]:
            self._bury(replica)
        self._step(self.replicas[-1])
        for dag_id in self.database.values("SELECT dag_id FROM dag WHERE is_stale ORDER BY 1"):
            self._submit(users.deploy(self.random, dag_id))
        self.now = max(self.now, dags.SLOTS[-1])
        for _ in range(_MOST_CALM_ROUNDS):
            before = len(self.history)
            self._round(haste=1)
            if len(self.history) == before and self._is_quiet() and not self._nudge():
                return
        require(False, "the work never ends")

    def _round(self, haste):
        """Each part does what it has to do, or is late."""

        def is_prompt():
            return self.random.random() < haste

        for agent in self.agents:
            self._turn_of_agent(agent, is_prompt)
        for replica in list(self.replicas):
            self._turn_of_replica(replica, is_prompt)

    def _turn_of_agent(self, agent, is_prompt):
        if not agent.connection and is_prompt():
            agent.connect(self._some_replica())
        while (link := agent.connection) and (link.down or link.is_cut) and is_prompt():
            agent.hear()
        for _ in range(2):
            for process in filter(lambda _: is_prompt(), agent.ready()):
                agent.run(process)
        if is_prompt():
            agent.outbox.flush()

    def _turn_of_replica(self, replica, is_prompt):
        for link in list(replica.connections):
            while link in replica.connections and (link.up or link.is_cut) and is_prompt():
                replica.hear(link)
        if is_prompt():
            self._give_up_dead_agents(replica)
        if is_prompt():
            self._step(replica)

    def _step(self, replica):
        try:
            replica.step()
        except Crash:
            self._bury(replica)
        for request in [it for it in self._requests if it[2].done()]:
            self._requests.remove(request)
            _, command, future = request
            try:
                self.witness.answered(command, future.result())
            except (UserError, PlantedError) as refusal:
                self.note(f"{type(command).__name__} is refused: {refusal}")

    def _bury(self, replica):
        self.note(f"{replica} is gone")
        if replica is self.replicas[-1]:
            self._elect()
        self.replicas.remove(replica)
        self._requests = [it for it in self._requests if it[0] is not replica]
        for connection in replica.connections:
            connection.cut(self.random)

    def _elect(self):
        self.replicas.append(Replica(self))
        self.note(f"{self.replicas[-1]} leads")
        if len(self.replicas) > 2 and self.random.random() < 0.5:
            for connection in self.replicas[0].connections:
                connection.cut(self.random)

    def _some_replica(self):
        return (
            self.replicas[-1] if self.random.random() < 0.8 else self.random.choice(self.replicas)
        )

    def _act_as_user(self):
        self._submit(users.any_command(self.random, self.database), self._some_replica())

    def _submit(self, command, replica=None):
        replica = replica or self.replicas[-1]
        self.note(f"{replica} is asked: {_brief(command)}")
        self.witness.asked(command)
        self._requests.append((replica, command, replica.scheduler.submit(command)))

    def _cut_connection(self):
        if (agent := self.random.choice(self.agents)).connection:
            self.note(f"the connection of {agent} is cut")
            agent.connection.cut(self.random)

    def _kill_agent(self):
        agent = self.agents.pop(self.random.randrange(len(self.agents)))
        self.note(f"{agent} is killed")
        if agent.connection:
            agent.connection.cut(self.random)
        self.agents.append(Agent(self))

    def _give_up_dead_agents(self, replica):
        alive = {agent.id for agent in self.agents}
        for agent_id in sorted(set(replica.scheduler.known_agents()) - alive):
            self.note(f"{replica} gives up agent {agent_id.hex[-4:]}")
            replica.give_up(agent_id)

    def _move_clock(self):
        self.now += timedelta(seconds=self.random.choice([1, 30, 60, 600, 3600, -60, -900]))
        self.note("the clock has moved")

    def _may_have_paused_consumer(self):
        return any(
            isinstance(command, commands.SetSchedulingState) and command.dag_id == dags.CONSUMER
            for _, command, _ in self._requests
        )

    def _is_quiet(self):
        return not self._requests and all(
            agent.connection and not agent.connection.down and not agent.unsettled
            for agent in self.agents
        )

    def _nudge(self):
        """Nothing more will happen by itself. Says whether there was anything left to do."""
        held = "SELECT dag_id FROM dag WHERE scheduling_state <> 'active' ORDER BY 1"
        for dag_id in self.database.values(held):
            self._submit(commands.SetSchedulingState(dag_id, SchedulingState.ACTIVE))
        if self._requests:
            return True
        if deadline := self.replicas[-1].scheduler._turns.state.engine.next_deadline:
            self.now = max(self.now, deadline)
            return True
        return self._release_from_past()

    def _release_from_past(self):
        """Only a run that waits for a failure in the past may need a person."""
        running = "SELECT dag_id, run_id FROM run WHERE state = 'running' ORDER BY logical_date"
        leader = self.replicas[-1]
        for run in map(RunKey._make, self.database.rows(running)):
            waits = leader.scheduler.submit(commands.ExplainRun(run))
            self._step(leader)
            for wait in (it for it in waits.result(0) if it.cause is Cause.PAST):
                tasks = (TaskSelector(wait.task.task_id),)
                self._submit(commands.MarkTasks(run=run, state=TaskState.SKIPPED, tasks=tasks))
                return True
        return False
