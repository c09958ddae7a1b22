"""The data interval of a triggered run, where only the user's own timetable can give it."""

from functools import partial

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.runtime_calls import RuntimeCalls
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import lifecycle
from dexaflow.engine.timetables import is_custom
from dexaflow.model.questions import ManualRun
from dexaflow.model.run import RunKey
from dexaflow.model.states import RunState
from dexaflow.model.timetable import DataInterval, RunInfo


class Intervals:
    """A run with a logical date and no interval stays queued until the runtime has answered."""

    def __init__(self, world: World, runtime: RuntimeCalls, warnings: DagWarnings) -> None:
        self._world = world
        self._runtime = runtime
        self._warnings = warnings

    def holds(self, run: LiveRun) -> bool:
        record = run.record
        is_lacking = record.logical_date and not record.data_interval_start
        if not (is_lacking and is_custom(run.graph.spec.timetable)):
            return False
        question = ManualRun(
            file=run.dag.version.origin.file,
            dag_id=record.dag_id,
            run_type=record.run_type,
            run_after=record.run_after,
            logical_date=record.logical_date,
            data_interval=None,
            partition_key=record.partition_key,
        )
        answered, failed = partial(self._answered, run.key), partial(self._failed, run.key)
        self._runtime.ask(record.dag_id, question, RunInfo, answered, failed)
        return True

    def _answered(self, key: RunKey, info: RunInfo) -> None:
        if (run := self._waiting(key)) and (date := run.record.logical_date):
            interval = info.data_interval or DataInterval(date, date)
            run.record.data_interval_start = interval.start
            run.record.data_interval_end = interval.end
            run.record.partition_date = info.partition_date
            self._world.save(run.record)
            lifecycle.resume(self._world, run)

    def _failed(self, key: RunKey, error: str) -> None:
        if run := self._waiting(key):
            reason = f"The timetable did not give the data interval of run {key.run_id!r}.\n{error}"
            self._warnings.set(key.dag_id, WarningKind.TIMETABLE, reason)
            for instance in run.unfinished_instances():
                self._world.log(instance.id, reason)
            lifecycle.fail_unstarted(self._world, run, "Its run has no data interval.")

    def _waiting(self, key: RunKey) -> LiveRun | None:
        run = self._world.runs.get(key)
        is_waiting = run and run.record.state is RunState.QUEUED
        return run if run and is_waiting and not run.record.data_interval_start else None
