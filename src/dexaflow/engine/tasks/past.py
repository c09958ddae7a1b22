"""`depends_on_past` and `wait_for_downstream`: a task that waits for the run before its own."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from dexaflow.engine.graph import Node
from dexaflow.engine.memory.live_run import LiveRun, Past
from dexaflow.engine.memory.tally import Tally
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import loading
from dexaflow.model.run import Run
from dexaflow.model.states import RunType, TaskState

_GOOD_ENOUGH = frozenset({TaskState.SUCCESS, TaskState.SKIPPED})
_PAGE = 20


def blocker(world: World, run: LiveRun, node: Node) -> str | None:
    """What the earlier run still owes this task, which is woken when that may have changed."""
    if run.past is None:
        run.past = _look_back(world, run)
        run.dag.looking_back[run] = None
    earlier, task = run.past.run, node.spec
    if earlier is None:
        return None
    date = earlier.record.logical_date
    if run.graph.spec.catchup and task.start_date and date and date < task.start_date:
        return None
    name = earlier.record.run_id
    if not earlier.columns.get(node.task_id):
        if task.ignore_first_depends_on_past and not _ever_ran(world, run, node):
            return None
        return f"the earlier run {name!r} does not have this task"

    needed = [node, *node.downstream] if task.wait_for_downstream else [node]
    _watch(run, run.past, node, [earlier.tallies[other.task_id] for other in needed])
    for other in needed:
        if not earlier.tallies[other.task_id].outcomes <= _GOOD_ENOUGH:
            return f"{other.task_id!r} has not succeeded in the earlier run {name!r}"
    return None


def _watch(run: LiveRun, past: Past, node: Node, tallies: list[Tally]) -> None:
    def wake() -> None:
        for column in run.columns[node.task_id].values():
            column.wake_all()

    if node.task_id not in past.watches:
        watcher = Tally(wake)
        past.watches[node.task_id] = [(tally, watcher) for tally in tallies]
        for tally in tallies:
            tally.feed(watcher)


def _look_back(world: World, run: LiveRun) -> Past:
    date = run.record.logical_date
    if date is None or world.hooks.ignores_past(run.record):
        return Past(None)

    def counts(other: Run) -> bool:
        return not (run.graph.spec.catchup and other.run_type is RunType.MANUAL)

    # The store does not yet have the runs that were made in this step.
    candidates = {at: r.record for at, r in run.dag.by_logical_date.items() if at < date}
    stored = next(filter(counts, _stored_before(world, run, date)), None)
    if stored and stored.logical_date:
        candidates[stored.logical_date] = stored
    dates = [at for at, other in candidates.items() if counts(other)]
    if not dates:
        return Past(None)
    earlier = loading.find(world, candidates[max(dates)].key)
    earlier.followers += 1
    return Past(earlier)


def _ever_ran(world: World, run: LiveRun, node: Node) -> bool:
    assert run.record.logical_date
    start = node.spec.start_date
    versions = {
        other.version_id
        for other in _stored_before(world, run, run.record.logical_date)
        if not (start and other.logical_date and other.logical_date < start)
    }
    return any(node.task_id in world.graph(run.dag, version).nodes for version in versions)


def _stored_before(world: World, run: LiveRun, date: datetime) -> Iterator[Run]:
    """The latest first."""
    while True:
        page = world.history.runs(run.key.dag_id, latest=date - timedelta.resolution, limit=_PAGE)
        yield from page
        if len(page) < _PAGE or page[-1].logical_date is None:
            return
        date = page[-1].logical_date
