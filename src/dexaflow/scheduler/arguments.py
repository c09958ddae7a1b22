"""Sends a task's small arguments along with its start, which saves it asking for them."""

from collections.abc import Sequence

from msgspec import Raw, msgpack

from dexaflow.model.data import RETURN_KEY
from dexaflow.model.instructions import Instruction, task_starts
from dexaflow.model.protocol import Argument
from dexaflow.scheduler.sequences import Sequences
from dexaflow.store import Transaction, xcoms
from dexaflow.store.xcoms import XComSource

_LARGEST = 16 * 1024


def add_arguments(
    instructions: Sequence[Instruction], sequences: Sequences, transaction: Transaction
) -> None:
    """One query serves all the tasks that start together."""
    inputs = [(work, it) for _, work, each in task_starts(instructions) for it in each]
    whole = {input.try_id for _, input in inputs if not input.is_mapped_over}
    values = xcoms.values_of(transaction, whole, RETURN_KEY, _LARGEST)
    for work, input in inputs:
        ti = work.startup.ti
        if input.is_mapped_over:
            source = XComSource(
                dag_id=ti.dag_id,
                run_id=ti.run_id,
                task_id=input.task_id,
                key=RETURN_KEY,
                map_index=-1,
            )
            found = sequences.item(transaction, source, ti.map_index)
            if found and len(found[1]) <= _LARGEST:
                work.arguments.append(
                    Argument(input.task_id, ti.map_index, Raw(msgpack.encode(found)))
                )
        elif input.try_id in values:
            work.arguments.append(Argument(input.task_id, None, Raw(values[input.try_id])))
