"""What a scheduler holds in memory. After a failed commit, all of it is loaded afresh."""

from collections.abc import Sequence
from uuid import UUID

from dexaflow.engine import Engine
from dexaflow.model.agent import Agent
from dexaflow.model.faults import Fault
from dexaflow.model.ids import Ids
from dexaflow.model.settings import Settings
from dexaflow.scheduler.sequences import Sequences
from dexaflow.store import Transaction
from dexaflow.store.history import StoredHistory


class State:
    def __init__(
        self, transaction: Transaction, settings: Settings, ids: Ids, faults: Sequence[Fault]
    ) -> None:
        self.settings = settings
        self.history = StoredHistory()
        self.history.transaction = transaction
        self.engine = Engine(settings, self.history.snapshot(), self.history, ids, faults)
        self.agents: dict[UUID, Agent] = {agent.id: agent for agent in transaction.all(Agent)}
        self.sequences = Sequences()
