"""Which XComs a task need not wait for, because the scheduler has no reason to refuse them."""

from typing import Any, Self

from msgspec import Struct

from dexaflow.model.data import BRANCH_KEY, LONGEST_KEY
from dexaflow.model.sdk.startup import TryIdentity
from dexaflow.model.settings import Settings

_SMALL = 256 * 1024


class SurePushes(Struct, frozen=True):
    most_bytes: int
    most_items: int

    @classmethod
    def under(cls, settings: Settings) -> Self:
        return cls(min(_SMALL, settings.max_xcom_bytes), settings.max_map_length)

    def include(self, push: Any, size: int, own: TryIdentity) -> bool:
        """`push` is our `SetXCom` or the SDK's."""
        index = -1 if push.map_index is None else push.map_index
        return (
            (push.dag_id, push.run_id, push.task_id, index)
            == (own.dag_id, own.run_id, own.task_id, own.map_index)
            and push.key != BRANCH_KEY
            and 0 < len(push.key) <= LONGEST_KEY
            and (push.mapped_length or 0) <= self.most_items
            and size <= self.most_bytes
        )
