"""The only code that changes a run's state: queued, running, and how it ends."""

from datetime import datetime
from heapq import heappop, heappush

from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.timers import later
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import callbacks, deadlines, residence
from dexaflow.engine.tasks import progress, transitions
from dexaflow.engine.tasks.rules import FAILURE
from dexaflow.model.run import TaskInstance
from dexaflow.model.spec import CallbackKind
from dexaflow.model.states import RunState, TaskState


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
    dag.queued.pop(record.run_id, None)
    dag.running.pop(record.run_id, None)
    world.timers.cancel(record.id)
    world.stirred_dags[dag] = None
    residence.stop_looking_back(world, run)
    if record.state is RunState.QUEUED:
        dag.queued[record.run_id] = run
        world.timers.set(record.id, record.run_after, lambda: _join_line(world, run))
    elif record.state is RunState.RUNNING:
        dag.running[record.run_id] = run
        _on_timer(world, run)
    else:
        world.leaving[run] = None


def admit(world: World, dag: LiveDag) -> None:
    """Start the queued runs that are due, for as long as `max_active_runs` allows."""
    if not dag.line or dag.record.is_paused or dag.record.is_stale:
        return
    room = dag.version.spec.max_active_runs - len(counted_runs(dag))
    while dag.line and room > 0:
        run = dag.queued.get(heappop(dag.line)[-1])
        if run and run.record.run_after <= world.now:
            start(world, run)
            room -= 1
    if dag.line:
        _let_earlier_runs_pass(world, dag)


def counted_runs(dag: LiveDag) -> list[LiveRun]:
    """A backfill has a limit of its own."""
    return [run for run in dag.running.values() if run.record.backfill_id is None]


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
    elif run.is_stalled and not (run.is_held or progress.is_early(world, run)):
        if _depends_on_past(run):
            world.stirred_dags[run.dag] = None
        else:
            stuck = run.unfinished_instances()[0]
            _end(world, run, RunState.FAILED, "all_tasks_deadlocked", stuck)


def _join_line(world: World, run: LiveRun) -> None:
    record = run.record
    if not any(holds(run) for holds in world.hooks.holds_start):
        heappush(run.dag.line, (record.run_after, record.id, record.run_id))
        world.stirred_dags[run.dag] = None


def start(world: World, run: LiveRun) -> None:
    set_state(world, run, RunState.RUNNING)
    callbacks.owe_run(world, run, CallbackKind.RUNNING, "started")


def _let_earlier_runs_pass(world: World, dag: LiveDag) -> None:
    """A run that only waits for the past would hold its slot for ever against that very past."""
    for run in counted_runs(dag):
        date = run.record.logical_date
        if not (date and run.is_stalled and run.past and run.past.run):
            continue
        earlier = {
            other.record.logical_date: other
            for other in dag.queued.values()
            if other.record.logical_date
            and other.record.logical_date < date
            and other.record.run_after <= world.now
            and other.record.backfill_id is None
        }
        if earlier:
            set_state(world, run, RunState.QUEUED)
            start(world, earlier[min(earlier)])


def _on_timer(world: World, run: LiveRun) -> None:
    """A running run's one timer serves both its logical date and its time-out."""
    record, timeout = run.record, run.graph.spec.dagrun_timeout
    moments: list[tuple[datetime, bool]] = []
    if timeout and record.start_date:
        moments.append((later(record.start_date, timeout), True))
    if record.logical_date and progress.is_early(world, run):
        moments.append((record.logical_date, False))
    if moments:
        at, is_timeout = min(moments)
        action = _time_out if is_timeout else _on_timer
        world.timers.set(record.id, at, lambda: action(world, run))
    run.wake_all()
    world.ready.reconsider(run)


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


def _depends_on_past(run: LiveRun) -> bool:
    return any(c.waiting and c.node.spec.depends_on_past for c in run.all_columns())
