"""A registered Dag, with those of its runs that are in memory."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING
from uuid import UUID

from dexaflow.engine.graph import Graph
from dexaflow.model.dag import Dag, Version
from dexaflow.model.states import RunState

if TYPE_CHECKING:
    from dexaflow.engine.memory.live_run import LiveRun


class LiveDag:
    def __init__(self, record: Dag, version: Version) -> None:
        self.record = record
        self.version = version
        self._graph: Graph | None = None

        self.runs: dict[str, LiveRun] = {}
        self.by_logical_date: dict[datetime, LiveRun] = {}
        self.queued: dict[str, LiveRun] = {}
        self.running: dict[str, LiveRun] = {}
        self.counted: dict[str, LiveRun] = {}
        """The running ones that `max_active_runs` limits. A backfill has a limit of its own."""
        self.looking_back: dict[LiveRun, None] = {}
        """Those with a task that has looked at the run before its own."""
        self.line: list[tuple[datetime, UUID, str]] = []
        """A heap of the queued runs that are due. It may name some that have left the queue."""
        self.last_named_at: datetime | None = None
        """The time in the id that was last made up for a run."""

    def list_run(self, run: LiveRun) -> None:
        """Put a run in the lists that its state calls for."""
        self.unlist_run(run)
        record = run.record
        if record.state is RunState.QUEUED:
            self.queued[record.run_id] = run
        elif record.state is RunState.RUNNING:
            self.running[record.run_id] = run
            if record.backfill_id is None:
                self.counted[record.run_id] = run

    def unlist_run(self, run: LiveRun) -> None:
        for runs in (self.queued, self.running, self.counted):
            runs.pop(run.key.run_id, None)

    @property
    def graph(self) -> Graph:
        """Of the current version. Built on first use, since most Dags are idle."""
        if self._graph is None:
            self._graph = Graph(self.version)
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        self._graph = graph
        self.version = graph.version
