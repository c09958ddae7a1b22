"""What is to happen later. Timers are not stored: each is set again from a record on start."""

from collections.abc import Callable, Hashable
from datetime import UTC, datetime, timedelta
from heapq import heapify, heappop, heappush
from itertools import count
from typing import NamedTuple

from dexaflow.model.faults import Culprit, blaming

AT_ONCE = datetime.fromtimestamp(0, UTC)
"""For a timer that is to go off in this step or the next, even if the clock goes back."""

_START_OF_TIME = datetime(2, 1, 1, tzinfo=UTC)
_END_OF_TIME = datetime(9999, 1, 1, tzinfo=UTC)


def later(moment: datetime, delay: timedelta) -> datetime:
    """`moment + delay`, for a user's delay, which may reach past the calendar."""
    return moment + max(_START_OF_TIME - moment, min(delay, _END_OF_TIME - moment))


class _Timer(NamedTuple):
    at: datetime
    number: int
    key: Hashable
    action: Callable[[], None]
    of: Culprit | None


class Timers:
    def __init__(self) -> None:
        self._live: dict[Hashable, _Timer] = {}
        self._heap: list[_Timer] = []
        self._numbers = count()

    def set(
        self, key: Hashable, at: datetime, action: Callable[[], None], of: Culprit | None = None
    ) -> None:
        """This replaces any timer with the same key. `of` is blamed if the action breaks."""
        self._live[key] = timer = _Timer(at, next(self._numbers), key, action, of)
        heappush(self._heap, timer)
        if len(self._heap) > 2 * len(self._live) + 64:
            self._heap = list(self._live.values())
            heapify(self._heap)

    def cancel(self, key: Hashable) -> None:
        self._live.pop(key, None)

    @property
    def next_at(self) -> datetime | None:
        while self._heap and not self._is_live(self._heap[0]):
            heappop(self._heap)
        return self._heap[0].at if self._heap else None

    def fire(self, now: datetime) -> None:
        """Run those that are due, but none that they set in turn."""
        due = []
        while self._heap and self._heap[0].at <= now:
            due.append(heappop(self._heap))
        for timer in due:
            if self._is_live(timer):
                del self._live[timer.key]
                with blaming(timer.of):
                    timer.action()

    def _is_live(self, timer: _Timer) -> bool:
        return self._live.get(timer.key) is timer
