"""The only code that changes a run's state: queued, running, and how it ends."""

from collections.abc import Iterable
from datetime import datetime
from heapq import heappop, heappush

from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks, deadlines, loading
from dexaflow.engine.tasks import past, progress, transitions
from dexaflow.engine.tasks.rules import FAILURE
from dexaflow.model.run import TaskInstance
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import RunState, TaskState, TriggeredBy


def set_state(world: World, run: LiveRun, state: RunState) -> None:
    record, was = run.record, run.record.state
    record.state = state
    if state is RunState.QUEUED:
        record.queued_at, record.start_date, record.end_date = world.now, None, None
    elif state is RunState.RUNNING:
        record.start_date = world.now
    elif not was.finished:
        record.end_date = world.now
    world.save(record)
    resume(world, run)

    if state.finished and not was.finished:
        for hook in world.hooks.run_ended:
            hook(run)


def resume(world: World, run: LiveRun) -> None:
    """Bring the Dag's lists and the run's timer into line with the run's state."""
    dag, record = run.dag, run.record
    dag.list_run(run)
    world.timers.cancel(record.id)
    world.dirty_dags[dag] = None
    loading.stop_looking_back(world, run)
    if record.state is RunState.QUEUED:
        due = world.now if record.triggered_by is TriggeredBy.TEST else record.run_after
        world.timers.set(record.id, due, lambda: _join_line(world, run), run.key)
    elif record.state is RunState.RUNNING:
        _wake_running(world, run)
    else:
        world.leaving[run] = None


def admit(world: World, dag: LiveDag) -> None:
    """Start the queued runs that are due, for as long as `max_active_runs` allows."""
    if not dag.line or dag.record.is_paused or dag.record.is_stale:
        return
    while dag.line and len(dag.counted) < dag.version.spec.max_active_runs:
        _, record_id, run_id = heappop(dag.line)
        if (run := dag.queued.get(run_id)) and run.record.id == record_id:
            start(world, run)
    if dag.line:
        _let_earlier_runs_pass(world, dag)


def conclude(world: World, run: LiveRun) -> None:
    """End a settled run if it has nothing left to do, or can never do it."""
    if run.record.state is not RunState.RUNNING:
        return
    if not run.unfinished:
        if FAILURE.isdisjoint(run.deciders.outcomes):
            deadlines.met(world, run)
            _end(world, run, RunState.SUCCESS, "success", _last(run, TaskState.SUCCESS))
        else:
            _end(world, run, RunState.FAILED, "task_failure", _last(run, TaskState.FAILED))
    elif progress.is_early(world, run):
        # It may have become early only now, if the clock has gone back.
        _set_timer(world, run)
    elif run.is_stalled and not run.is_held:
        if _waits_for_past(world, run):
            world.dirty_dags[run.dag] = None
        else:
            stuck = run.unfinished_instances()[0]
            _end(world, run, RunState.FAILED, "all_tasks_deadlocked", stuck)


def _join_line(world: World, run: LiveRun) -> None:
    record = run.record
    if not any(holds(run) for holds in world.hooks.holds_start):
        heappush(run.dag.line, (record.run_after, record.id, record.run_id))
        world.dirty_dags[run.dag] = None


def start(world: World, run: LiveRun) -> None:
    set_state(world, run, RunState.RUNNING)
    callbacks.owe_run(world, run, CallbackKind.RUNNING, "started")


def fail_unstarted(world: World, run: LiveRun, reason: str) -> None:
    """Unlike a mark it spares no teardown, which would keep the run queued and decide its state."""
    for instance in run.unfinished_instances():
        transitions.move(world, run, instance, TaskState.SKIPPED, reason)
    set_state(world, run, RunState.FAILED)


def _let_earlier_runs_pass(world: World, dag: LiveDag) -> None:
    """A run that only waits for the past would hold its slot for ever against that very past."""
    stalled = _by_date(r for r in dag.looking_back if r.is_stalled and r.key.run_id in dag.counted)
    if not stalled:
        return
    in_line = _by_date(dag.queued[run_id] for _, _, run_id in dag.line if run_id in dag.queued)
    if in_line and min(in_line) < max(stalled):
        set_state(world, stalled[max(stalled)], RunState.QUEUED)
        start(world, in_line[min(in_line)])


def _by_date(runs: Iterable[LiveRun]) -> dict[datetime, LiveRun]:
    return {run.record.logical_date: run for run in runs if run.record.logical_date}


def _wake_running(world: World, run: LiveRun) -> None:
    _set_timer(world, run)
    run.wake_all()
    world.ready.reconsider(run)


def _set_timer(world: World, run: LiveRun) -> None:
    """A running run's one timer serves both its logical date and its time-out."""
    record, timeout = run.record, run.graph.spec.dagrun_timeout
    ends_at = later(record.start_date, timeout) if timeout and record.start_date else None
    begins_at = record.logical_date if progress.is_early(world, run) else None
    if begins_at and not (ends_at and ends_at < begins_at):
        world.timers.set(record.id, begins_at, lambda: _wake_running(world, run), run.key)
    elif ends_at:
        world.timers.set(record.id, ends_at, lambda: _time_out(world, run), run.key)


def _time_out(world: World, run: LiveRun) -> None:
    # Its time goes on running, and it ends as soon as its Dag is unpaused.
    if run.is_held:
        return
    unfinished = run.unfinished_instances()
    if not unfinished:
        return
    last = max(unfinished, key=lambda instance: instance.start_date or run.record.run_after)
    reason = f"The run took longer than its dagrun_timeout of {run.graph.spec.dagrun_timeout}."
    for instance in unfinished:
        transitions.move(world, run, instance, TaskState.SKIPPED, reason)
    _end(world, run, RunState.FAILED, "timed_out", last)


def _end(
    world: World, run: LiveRun, state: RunState, reason: str, context: TaskInstance | None
) -> None:
    kind = CallbackKind.SUCCESS if state is RunState.SUCCESS else CallbackKind.FAILURE
    callbacks.owe_run(world, run, kind, reason, context)
    set_state(world, run, state)
    for hook in world.hooks.run_failed if state is RunState.FAILED else ():
        hook(run, reason)


def _last(run: LiveRun, state: TaskState) -> TaskInstance | None:
    """The instance that a Dag's callback is told about."""
    if not run.graph.spec.callbacks:
        return None
    ended = [instance for instance in run.instances() if instance.state is state]
    return max(ended, key=lambda instance: instance.end_date or instance.updated_at, default=None)


def _waits_for_past(world: World, run: LiveRun) -> bool:
    return any(
        column.waiting
        and column.node.spec.depends_on_past
        and past.blocker(world, run, column.node)
        for column in run.all_columns()
    )
