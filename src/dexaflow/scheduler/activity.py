"""Counting what a scheduler has done since it started."""

from bisect import bisect_left
from collections import Counter, OrderedDict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from uuid import UUID

from dexaflow.model.changes import Changes
from dexaflow.model.run import Run, TaskInstance
from dexaflow.scheduler.observer import Observer

WAIT_BOUNDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 300)

_REMEMBERED = 2000
_RECENT = timedelta(minutes=10)


class Activity(Observer):
    """Other threads may read it, and must copy a counter before they go through it."""

    def __init__(self) -> None:
        self.runs: Counter[tuple[str, ...]] = Counter()
        """Those that have ended, by Dag and state."""
        self.tries: Counter[tuple[str, ...]] = Counter()
        self.waits = [0] * (len(WAIT_BOUNDS) + 1)
        """How many tries took up to each bound, from being ready to having started."""
        self.waited_seconds = 0.0
        self.failed_commits = 0
        self._counted: OrderedDict[UUID, datetime] = OrderedDict()

    def committed(self, changes: Sequence[Changes]) -> None:
        for each in changes:
            for record in each.saved:
                if isinstance(record, TaskInstance) and self._has_just_ended(record):
                    self.tries[record.dag_id, record.state] += 1
                    self._note_wait(record)
                elif isinstance(record, Run) and self._has_just_ended(record):
                    self.runs[record.dag_id, record.state] += 1

    def failed(self, error: Exception) -> None:
        self.failed_commits += 1

    def _has_just_ended(self, record: Run | TaskInstance) -> bool:
        """One that has ended is saved again when it is imported, cleared or given a note."""
        ended = record.end_date
        if not (ended and record.state.finished) or self._counted.get(record.id) == ended:
            return False
        if datetime.now(UTC) - ended > _RECENT:
            return False
        self._counted[record.id] = ended
        if len(self._counted) > _REMEMBERED:
            self._counted.popitem(last=False)
        return True

    def _note_wait(self, instance: TaskInstance) -> None:
        ready, started = instance.scheduled_at, instance.start_date
        if ready and started and started >= ready:
            seconds = (started - ready).total_seconds()
            self.waits[bisect_left(WAIT_BOUNDS, seconds)] += 1
            self.waited_seconds += seconds
