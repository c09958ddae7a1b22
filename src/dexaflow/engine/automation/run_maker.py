"""Makes a Dag's scheduled and asset-triggered runs, as far as `max_active_runs` allows."""

from collections.abc import Callable

from dexaflow.engine.automation.asset_queues import AssetQueues
from dexaflow.engine.automation.plans import Plans
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs.creation import create_run, nonce
from dexaflow.engine.timetables import plain_run_id, timetable_run_id
from dexaflow.model.errors import ConflictError
from dexaflow.model.lineage import AssetEvent
from dexaflow.model.run import Run
from dexaflow.model.states import RunType, TriggeredBy
from dexaflow.model.timetable import AssetGatedTimetable, AssetTriggeredTimetable, RunInfo

_RUNS_PER_TURN = 100
"""So that one Dag's backlog does not hold up the commit that others wait for."""

_CAUSES = {
    RunType.SCHEDULED: TriggeredBy.TIMETABLE,
    RunType.ASSET_TRIGGERED: TriggeredBy.ASSET,
    RunType.BACKFILL: TriggeredBy.BACKFILL,
}


def draft_run(
    world: World, dag: LiveDag, run_type: RunType, info: RunInfo, run_id: str | None = None
) -> Run:
    interval = info.data_interval
    return Run(
        id=world.new_id(),
        dag_id=dag.record.dag_id,
        run_id=run_id or plain_run_id(run_type, info, nonce(world)),
        version_id=dag.version.id,
        run_type=run_type,
        triggered_by=_CAUSES[run_type],
        logical_date=info.logical_date,
        data_interval_start=interval.start if interval else None,
        data_interval_end=interval.end if interval else None,
        partition_key=info.partition_key,
        partition_date=info.partition_date,
        run_after=info.run_after,
    )


class RunMaker:
    def __init__(
        self, world: World, plans: Plans, queues: AssetQueues, wake: Callable[[str], None]
    ) -> None:
        self._world = world
        self._plans = plans
        self._queues = queues
        self._wake = wake

    def make_runs(self, dag: LiveDag) -> None:
        for _ in range(_RUNS_PER_TURN):
            if not (self._make_timed_run(dag) or self._make_triggered_run(dag)):
                return
        self._wake(dag.record.dag_id)

    def _make_timed_run(self, dag: LiveDag) -> bool:
        world, spec, kind = self._world, dag.version.spec, RunType.SCHEDULED
        if spec.allowed_run_types and kind not in spec.allowed_run_types:
            return False
        if not (info := self._plans.due(spec.dag_id)) or not _has_room(dag):
            return False
        events: list[AssetEvent] = []
        if isinstance(spec.timetable, AssetGatedTimetable):
            if not self._queues.is_ready(spec):
                return False
            events = self._queues.waiting(spec.dag_id)
        run_id = info.run_id or timetable_run_id(spec.timetable, kind, info, nonce(world))
        try:
            run = create_run(world, draft_run(world, dag, kind, info, run_id))
        except ConflictError:
            pass  # Someone has run this date by hand, or in a backfill.
        else:
            self._queues.hand_over(run.record, events)
        self._plans.advance(spec.dag_id)
        return True

    def _make_triggered_run(self, dag: LiveDag) -> bool:
        world, spec = self._world, dag.version.spec
        if not isinstance(timetable := spec.timetable, AssetTriggeredTimetable):
            return False
        if not (self._queues.is_ready(spec) and _has_room(dag)):
            return False
        events = self._queues.waiting(spec.dag_id, None if timetable.batch_events else 1)
        # The event's time is in the future if the clock has gone back.
        info = RunInfo(min(events[-1].timestamp, world.now), None)
        run = create_run(world, draft_run(world, dag, RunType.ASSET_TRIGGERED, info))
        self._queues.hand_over(run.record, events)
        return True


def _has_room(dag: LiveDag) -> bool:
    unfinished = (*dag.queued.values(), *dag.running.values())
    own = sum(run.record.backfill_id is None for run in unfinished)
    return own < dag.version.spec.max_active_runs
