"""Counting how task instances ended, so that no rule has to look at them one by one."""

from __future__ import annotations

from collections.abc import Callable, KeysView

from dexaflow.model.states import FINISHED_TASK_STATES, TaskState

UNFINISHED = TaskState.NONE
"""The outcome that stands for every state but the final ones."""


def outcome(state: TaskState) -> TaskState:
    return state if state in FINISHED_TASK_STATES else UNFINISHED


class Tally:
    """The outcomes that occur among some task instances, and in the tallies that feed this one.

    Every rule asks whether an outcome occurs, and none how often. So a tally speaks only when one
    appears or vanishes, and the end of one instance among thousands goes no further than this.
    """

    __slots__ = ("_counts", "_fed", "_on_change")

    def __init__(self, on_change: Callable[[], None] | None = None) -> None:
        self._counts: dict[TaskState, int] = {}
        self._fed: dict[Tally, None] = {}
        self._on_change = on_change

    @property
    def outcomes(self) -> KeysView[TaskState]:
        return self._counts.keys()

    def add(self, result: TaskState) -> None:
        self._counts[result] = count = self._counts.get(result, 0) + 1
        if count == 1:
            for tally in self._fed:
                tally.add(result)
            if self._on_change:
                self._on_change()

    def remove(self, result: TaskState) -> None:
        self._counts[result] -= 1
        if not self._counts[result]:
            del self._counts[result]
            for tally in self._fed:
                tally.remove(result)
            if self._on_change:
                self._on_change()

    def feed(self, tally: Tally) -> None:
        self._fed[tally] = None
        for result in self._counts:
            tally.add(result)

    def stop_feeding(self, tally: Tally) -> None:
        del self._fed[tally]
        for result in self._counts:
            tally.remove(result)
