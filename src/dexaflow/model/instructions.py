"""What the engine asks the scheduler to do once the changes that go with it are committed."""

from collections.abc import Iterable, Iterator
from uuid import UUID

from msgspec import Struct

from dexaflow.model.protocol import Call, Start, Stop, TaskWork


class Input(Struct, frozen=True):
    """An upstream try whose return value a task is likely to ask for."""

    task_id: str
    try_id: UUID
    is_mapped_over: bool


class Send(Struct, frozen=True):
    """If the agent is not connected this is dropped, and made up for when it joins again."""

    agent_id: UUID
    message: Start | Stop
    inputs: tuple[Input, ...] = ()


class WriteLog(Struct, frozen=True):
    """Tell the user something in the log of a try or a callback."""

    log_id: UUID
    message: str
    level: str = "error"


class Ask(Struct, frozen=True):
    """Have users' code answer this, whenever an agent serves it. It comes back as `Answered`."""

    call: Call


Instruction = Send | WriteLog | Ask


def task_starts(
    instructions: Iterable[Instruction],
) -> Iterator[tuple[Start, TaskWork, tuple[Input, ...]]]:
    for instruction in instructions:
        match instruction:
            case Send(message=Start(work=TaskWork() as work) as start, inputs=inputs):
                yield start, work, inputs
