"""What the engine asks the scheduler to do once the changes that go with it are committed."""

from uuid import UUID

from msgspec import Struct

from dexaflow.model.protocol import Start, Stop


class Send(Struct, frozen=True):
    """If the agent is not connected this is dropped, and made up for when it joins again."""

    agent_id: UUID
    message: Start | Stop


class WriteLog(Struct, frozen=True):
    """Tell the user something in the log of a try or a callback."""

    log_id: UUID
    message: str
    level: str = "error"


Instruction = Send | WriteLog
