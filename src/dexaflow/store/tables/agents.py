from dexaflow.model.agent import Agent, Refusal
from dexaflow.model.run import Execution
from dexaflow.store.tables.base import belongs_to, table_of

agent = table_of(Agent, "agent", key=["id"])

refusal = table_of(Refusal, "refusal", belongs_to(agent, "agent_id"), key=["agent_id", "seq"])

# It belongs to no run, since its process outlives a run that is deleted.
execution = table_of(Execution, "execution", key=["id"])
