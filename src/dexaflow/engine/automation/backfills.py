"""Backfills. Each makes its runs only as it has room for them, and starts them itself."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from dexaflow.engine.automation.backfill_rules import runs_in_order, skip_reason
from dexaflow.engine.automation.run_maker import draft_run
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.operating.clearing import clear_run
from dexaflow.engine.runs import lifecycle, loading
from dexaflow.engine.runs.creation import create_run, nonce, run_at
from dexaflow.engine.runs.dags import set_scheduling_state
from dexaflow.engine.timetables import timetable_run_id
from dexaflow.model.backfill import (
    Backfill,
    BackfillItem,
    CancelBackfill,
    CreateBackfill,
    PauseBackfill,
    PreviewBackfill,
    SkipReason,
    StoredBackfills,
)
from dexaflow.model.commands import ClearRun, SetSchedulingState
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.run import Run
from dexaflow.model.states import RunType, SchedulingState, TriggeredBy
from dexaflow.model.timetable import RunInfo

_ITEMS_PER_TURN = 100


@dataclass(slots=True)
class _Unfinished:
    backfill: Backfill
    waiting: deque[BackfillItem]


class Backfills:
    def __init__(self, world: World, stored: StoredBackfills, wake: Callable[[str], None]) -> None:
        self._world = world
        self._wake = wake
        self._last_id = stored.last_id
        self._known = {backfill.id: backfill for backfill in stored.unfinished}
        """The unfinished ones, and those that have been needed since."""
        self._of_dag = {it.dag_id: _Unfinished(it, deque()) for it in stored.unfinished}
        for item in stored.waiting:
            self._of_dag[self._known[item.backfill_id].dag_id].waiting.append(item)
        self._holding: set[str] = set()
        """The Dags that have queued backfill runs."""

    def is_under_way(self, dag_id: str) -> bool:
        return dag_id in self._of_dag

    def is_first_run(self, run: Run) -> bool:
        backfill = self._get(run.backfill_id)
        return backfill is not None and backfill.first_logical_date == run.logical_date

    def forget(self, dag_id: str) -> None:
        self._of_dag.pop(dag_id, None)
        self._known = {id: it for id, it in self._known.items() if it.dag_id != dag_id}

    # Commands

    def preview(self, command: PreviewBackfill) -> list[RunInfo]:
        request, world = command.request, self._world
        spec = world.find_dag(request.dag_id).version.spec
        runs = runs_in_order(request, command.runs, spec, world.now)
        dates = [date for run in runs if (date := _date_of(run))]
        stored = world.history.dated_runs(spec.dag_id, min(dates), max(dates)) if dates else []
        existing = {_date_of(run): run for run in stored}
        return [it for it in runs if not skip_reason(existing.get(_date_of(it)), request.reprocess)]

    def create(self, command: CreateBackfill) -> Backfill:
        request, world = command.request, self._world
        dag = world.find_dag(request.dag_id)
        if other := self._of_dag.get(request.dag_id):
            raise ConflictError(
                f"Backfill {other.backfill.id} of Dag {request.dag_id!r} is not finished, and a "
                "Dag has one at a time. Wait for it, or cancel it."
            )
        if not (runs := runs_in_order(request, command.runs, dag.version.spec, world.now)):
            raise UserError(
                f"Dag {request.dag_id!r} has no runs from {request.from_date} to {request.to_date} "
                "whose data interval is over. Choose other dates."
            )
        wishes = (request.run_on_latest_version, dag.version.spec.rerun_with_latest_version, True)
        self._last_id += 1
        backfill = self._known[self._last_id] = Backfill(
            id=self._last_id,
            dag_id=request.dag_id,
            from_date=request.from_date,
            to_date=request.to_date,
            reprocess=request.reprocess,
            max_active_runs=request.max_active_runs,
            conf=request.conf,
            run_on_latest_version=next(wish for wish in wishes if wish is not None),
            user=request.user,
            first_logical_date=runs[0].logical_date,
            created_at=world.now,
            updated_at=world.now,
        )
        items = deque(
            BackfillItem(backfill_id=backfill.id, ordinal=ordinal, info=info)
            for ordinal, info in enumerate(runs, start=1)
        )
        for record in (backfill, *items):
            world.save(record)
        self._of_dag[request.dag_id] = _Unfinished(backfill, items)
        if request.drain:
            set_scheduling_state(
                world, SetSchedulingState(request.dag_id, SchedulingState.DRAINING)
            )
        self._wake(request.dag_id)
        return backfill

    def pause(self, command: PauseBackfill) -> Backfill:
        backfill = self._find_unfinished(command.backfill_id)
        backfill.is_paused = command.paused
        self._changed(backfill)
        return backfill

    def cancel(self, command: CancelBackfill) -> Backfill:
        backfill = self._find_unfinished(command.backfill_id)
        for item in self._of_dag[backfill.dag_id].waiting:
            item.skip_reason = SkipReason.CANCELLED
            self._world.save(item)
        for run in list(self._world.dags[backfill.dag_id].queued.values()):
            if run.record.backfill_id == backfill.id:
                lifecycle.fail_unstarted(self._world, run, "Its backfill was cancelled.")
        backfill.is_paused = True
        self._complete(backfill)
        return backfill

    # Making and starting the runs

    def holds(self, run: LiveRun) -> bool:
        if run.record.backfill_id is None:
            return False
        self._holding.add(run.key.dag_id)
        self._wake(run.key.dag_id)
        return True

    def feed(self, dag: LiveDag) -> None:
        if unfinished := self._of_dag.get(dag.record.dag_id):
            self._make_runs(dag, unfinished.backfill, unfinished.waiting)
        if unfinished or dag.record.dag_id in self._holding:
            self._start_runs(dag)

    def _make_runs(self, dag: LiveDag, backfill: Backfill, waiting: deque[BackfillItem]) -> None:
        for _ in range(_ITEMS_PER_TURN):
            unfinished = (*dag.queued.values(), *dag.running.values())
            active = sum(run.record.backfill_id == backfill.id for run in unfinished)
            if not waiting and not active:
                return self._complete(backfill)
            is_held = backfill.is_paused or dag.record.is_stale
            if is_held or not waiting or active >= backfill.max_active_runs:
                return None
            self._take_turn(dag, backfill, waiting.popleft())
        return self._wake(backfill.dag_id)

    def _start_runs(self, dag: LiveDag) -> None:
        """Those that are cleared later keep to their backfill's limit too."""
        running = Counter(run.record.backfill_id for run in dag.running.values())
        self._holding.discard(dag.record.dag_id)
        for run in list(dag.queued.values()):
            if not (backfill := self._get(run.record.backfill_id)):
                continue
            is_held = run.is_held or (backfill.is_paused and not backfill.completed_at)
            is_due = run.record.run_after <= self._world.now
            if is_due and not is_held and running[backfill.id] < backfill.max_active_runs:
                running[backfill.id] += 1
                lifecycle.start(self._world, run)
            else:
                self._holding.add(dag.record.dag_id)

    def _take_turn(self, dag: LiveDag, backfill: Backfill, item: BackfillItem) -> None:
        existing = self._existing(dag, item.info)
        self._world.save(item)
        if reason := skip_reason(existing, backfill.reprocess):
            item.skip_reason = reason
        elif existing and not item.info.partition_key:
            item.run_id = existing.run_id
            record = loading.find(self._world, existing.key).record
            _adopt(record, backfill)
            latest = backfill.run_on_latest_version
            clear_run(self._world, ClearRun(record.key, run_on_latest_version=latest))
        else:
            draft = self._draft(dag, item.info, is_repeat=existing is not None)
            draft.triggering_user_name = backfill.user
            _adopt(draft, backfill)
            try:
                item.run_id = create_run(self._world, draft).key.run_id
            except ConflictError:
                item.skip_reason = SkipReason.ALREADY_EXISTS

    def _draft(self, dag: LiveDag, info: RunInfo, is_repeat: bool) -> Run:
        timetable, run_id = dag.version.spec.timetable, None
        if timetable.partitioned and not is_repeat:
            run_id = timetable_run_id(timetable, RunType.BACKFILL, info, nonce(self._world))
        return draft_run(self._world, dag, RunType.BACKFILL, info, run_id)

    def _existing(self, dag: LiveDag, info: RunInfo) -> Run | None:
        if not (date := info.partition_date):
            return run_at(self._world, dag, info.logical_date) if info.logical_date else None
        runs = [*self._world.history.dated_runs(dag.record.dag_id, date, date)]
        runs += [run.record for run in dag.runs.values() if run.record.partition_date == date]
        return max(reversed(runs), key=lambda run: run.id, default=None)

    def _complete(self, backfill: Backfill) -> None:
        backfill.completed_at = self._world.now
        del self._of_dag[backfill.dag_id]
        self._changed(backfill)

    def _changed(self, backfill: Backfill) -> None:
        backfill.updated_at = self._world.now
        self._world.save(backfill)
        self._wake(backfill.dag_id)

    def _get(self, backfill_id: int | None) -> Backfill | None:
        if backfill_id is None:
            return None
        if backfill_id not in self._known and (found := self._world.history.backfill(backfill_id)):
            self._known[backfill_id] = found
        return self._known.get(backfill_id)

    def _find_unfinished(self, backfill_id: int) -> Backfill:
        if not (backfill := self._get(backfill_id)):
            raise NotFoundError(f"There is no backfill {backfill_id}.")
        if backfill.completed_at:
            raise ConflictError(f"Backfill {backfill_id} is finished already.")
        return backfill


def _date_of(run: Run | RunInfo) -> datetime | None:
    return run.partition_date or run.logical_date


def _adopt(run: Run, backfill: Backfill) -> None:
    run.backfill_id = backfill.id
    run.run_type, run.triggered_by = RunType.BACKFILL, TriggeredBy.BACKFILL
    if backfill.conf is not None:
        run.conf = backfill.conf
