"""The next scheduled run of each Dag."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import partial
from uuid import UUID

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.runtime_calls import RuntimeCalls, backoff
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.timetables import is_custom, next_run, time_restriction
from dexaflow.model.dag import Dag
from dexaflow.model.history import PastRun
from dexaflow.model.questions import NextRuns
from dexaflow.model.run import Run
from dexaflow.model.timetable import DataInterval, RunInfo

_GRACE = timedelta(seconds=30)
"""Without catch-up, a run that is later than this gives way to any later one that is due."""

_RUNS_PER_QUESTION = 100

_ASK_AGAIN_AFTER = timedelta(minutes=5)
"""A user's timetable may read a calendar that changes while its Dag does not."""


@dataclass(slots=True)
class _Plan:
    runs: deque[RunInfo] = field(default_factory=deque)
    made_at: datetime | None = None
    call_id: UUID | None = None
    failures: int = 0


def info_of(run: Run | PastRun) -> RunInfo:
    start, end = run.data_interval_start, run.data_interval_end
    interval = DataInterval(start, end) if start and end else None
    return RunInfo(run.run_after, interval, run.partition_key, run.partition_date)


class Plans:
    def __init__(
        self,
        world: World,
        runtime: RuntimeCalls,
        warnings: DagWarnings,
        wake: Callable[[str], None],
    ) -> None:
        self._world = world
        self._runtime = runtime
        self._warnings = warnings
        self._wake = wake
        self._plans: dict[str, _Plan] = {}

    def _resume(self, dag_id: str) -> None:
        """Go on with the run that was planned before a restart, which may have come due."""
        dag = self._world.dags[dag_id]
        record, timetable = dag.record, dag.version.spec.timetable
        start, end, at = record.next_interval_start, record.next_interval_end, record.next_run_after
        if start and end and at and not is_custom(timetable):
            self._plans[dag_id] = _Plan(deque([RunInfo(at, DataInterval(start, end))]))
        else:
            self.replan(dag_id)

    def replan(self, dag_id: str) -> None:
        plan = self._plans.setdefault(dag_id, _Plan())
        plan.runs.clear()
        spec = self._world.dags[dag_id].version.spec
        if is_custom(spec.timetable):
            self._ask(dag_id)
            return
        self._stop_asking(dag_id)
        last = self._world.dags[dag_id].record.last_scheduled
        run = next_run(spec.timetable, last, time_restriction(spec), self._world.now)
        self._adopt(dag_id, [run] if run else [])

    def forget(self, dag_id: str) -> None:
        if dag_id in self._plans:
            self._stop_asking(dag_id)
            del self._plans[dag_id]
        self._world.timers.cancel((Plans, dag_id))

    def due(self, dag_id: str) -> RunInfo | None:
        """The run that should be made now. If there is none yet, the Dag is woken for it."""
        if dag_id not in self._plans:
            self._resume(dag_id)
        plan = self._plans[dag_id]
        if plan.runs and self._is_overtaken(dag_id, plan):
            self.replan(dag_id)
        if not plan.runs:
            return None
        run = plan.runs[0]
        if run.run_after <= self._world.now:
            return run
        self._world.timers.set((Plans, dag_id), run.run_after, partial(self._wake, dag_id))
        return None

    def advance(self, dag_id: str) -> None:
        """The due run has been made, or was there already."""
        dag, plan = self._world.dags[dag_id].record, self._plans[dag_id]
        dag.last_scheduled = plan.runs.popleft()
        self._world.save(dag)
        if plan.runs:
            self._stop_asking(dag_id)
            self._show(dag, plan.runs[0])
        else:
            self.replan(dag_id)

    def run_deleted(self, run: LiveRun) -> None:
        """A run from the future was made by a wrong clock, and deleting it frees its date."""
        dag, at = run.dag.record, run.record.run_after
        if dag.last_scheduled and dag.last_scheduled.run_after == at > self._world.now:
            earlier = self._world.history.last_scheduled_run(dag.dag_id, at)
            dag.last_scheduled = info_of(earlier) if earlier else None
            self._world.save(dag)
            self.replan(dag.dag_id)

    def _is_overtaken(self, dag_id: str, plan: _Plan) -> bool:
        since = max(plan.runs[0].run_after, plan.made_at or plan.runs[0].run_after)
        return (
            self._world.now - since > _GRACE and not self._world.dags[dag_id].version.spec.catchup
        )

    def _adopt(self, dag_id: str, runs: list[RunInfo]) -> None:
        plan = self._plans[dag_id]
        plan.runs, plan.made_at, plan.failures = deque(runs), self._world.now, 0
        self._show(self._world.dags[dag_id].record, runs[0] if runs else None)
        self._warnings.set(dag_id, WarningKind.TIMETABLE, None)

    def _show(self, dag: Dag, run: RunInfo | None) -> None:
        interval = run.data_interval if run else None
        start, end = (interval.start, interval.end) if interval else (None, None)
        shown = (start, end, run.run_after if run else None)
        if shown != (dag.next_interval_start, dag.next_interval_end, dag.next_run_after):
            dag.next_interval_start, dag.next_interval_end, dag.next_run_after = shown
            dag.next_logical_date = start
            self._world.save(dag)

    # A user's own timetable

    def _ask(self, dag_id: str) -> None:
        self._stop_asking(dag_id)
        version = self._world.dags[dag_id].version
        question = NextRuns(
            file=version.origin.file,
            dag_id=dag_id,
            last=self._world.dags[dag_id].record.last_scheduled,
            restriction=time_restriction(version.spec),
            limit=_RUNS_PER_QUESTION if version.spec.catchup else 1,
            until=self._world.now,
        )
        answered, failed = partial(self._answered, dag_id), partial(self._failed, dag_id)
        self._plans[dag_id].call_id = self._runtime.ask(
            dag_id, question, list[RunInfo], answered, failed
        )

    def _stop_asking(self, dag_id: str) -> None:
        self._runtime.cancel(self._plans[dag_id].call_id)
        self._world.timers.cancel((NextRuns, dag_id))

    def _answered(self, dag_id: str, runs: list[RunInfo]) -> None:
        self._adopt(dag_id, runs)
        self._ask_after(dag_id, _ASK_AGAIN_AFTER)
        self._wake(dag_id)

    def _failed(self, dag_id: str, error: str) -> None:
        plan = self._plans[dag_id]
        plan.failures += 1
        if not plan.runs:
            self._show(self._world.dags[dag_id].record, None)
        name = self._world.dags[dag_id].version.spec.timetable.type_name
        message = f"The timetable {name} did not give the next run.\n{error}"
        self._warnings.set(dag_id, WarningKind.TIMETABLE, message)
        self._ask_after(dag_id, backoff(plan.failures))

    def _ask_after(self, dag_id: str, wait: timedelta) -> None:
        if not self._world.dags[dag_id].record.is_paused:
            ask = partial(self._ask, dag_id)
            self._world.timers.set((NextRuns, dag_id), self._world.now + wait, ask, of=dag_id)
