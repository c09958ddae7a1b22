"""What must be true of an engine and its store whenever a batch has been committed."""

from collections import Counter

from dexaflow.engine.memory.limits import EXECUTING_STATES, Kind, Limit
from dexaflow.engine.memory.tally import outcome
from dexaflow.engine.tasks import progress, readiness
from dexaflow.engine.tasks.rules import GO, WAIT
from dexaflow.model.run import Execution, ExecutionKind, Run, TaskInstance, Trigger
from dexaflow.model.states import RunState, TaskState


def check_invariants(engine, store):
    world = engine._world
    _memory_equals_store(world, store)
    _work_matches_states(world, store)
    for run in list(world.runs.values()):
        _counts_are_right(run)
        _nothing_was_overlooked(world, run)


def _memory_equals_store(world, store):
    assert {e.id: e for e in store.all(Execution)} == world.fleet.executions
    for record in store.all(Run):
        assert record.state.finished or record.key in world.runs
        assert (record.end_date is not None) == record.state.finished
    for key, run in world.runs.items():
        stored = store.stored_run(key)
        assert stored.run == run.record
        assert {i.id: i for i in stored.instances} == {i.id: i for i in run.stored().instances}
        assert {r.id: r for r in stored.regions} == run.regions
        is_needed = run.callbacks or run.followers or key in world.fleet.of_run
        assert is_needed or not run.record.state.finished, f"{key} was left in memory"


def _work_matches_states(world, store):
    processes = [e for e in world.fleet.executions.values() if e.kind is not ExecutionKind.TRIGGER]
    assert len(processes) == world.fleet.processes <= world.settings.parallelism
    tasks = Counter(e.subject_id for e in processes)
    assert max(tasks.values(), default=1) == 1, "a try has two processes"
    executing = [i for i in store.current.values() if i.state in EXECUTING_STATES]
    assert {i.id for i in executing} <= tasks.keys(), "a running try has no process"
    deferred = [i for i in store.current.values() if i.state is TaskState.DEFERRED]
    assert {i.id for i in deferred} == {trigger.try_id for trigger in store.all(Trigger)}
    for name, pool in world.limits.pools.items():
        holders = [*executing, *(deferred if pool.include_deferred else ())]
        used = sum(instance.pool_slots for instance in holders if instance.pool == name)
        assert world.limits.used(Limit(Kind.POOL, name)) == used
    for instance in store.all(TaskInstance, is_current=False):
        assert instance.state not in EXECUTING_STATES


def _counts_are_right(run):
    instances = list(run.instances())
    assert run.unfinished == sum(not instance.state.finished for instance in instances)
    assert run.waiting == sum(len(column.waiting) for column in run.all_columns())
    for column in run.all_columns():
        own = column.instances.values()
        assert set(column.tally.outcomes) == {outcome(instance.state) for instance in own}
        assert column.values == sum(instance.map_length is not None for instance in own)
        assert column.removed == sum(instance.state is TaskState.REMOVED for instance in own)


def _nothing_was_overlooked(world, run):
    """Looking at every instance finds nothing to do that looking at neighbours missed."""
    if run.record.state is not RunState.RUNNING:
        return
    assert run.unfinished, "a run with nothing to do is still running"
    is_held = run.is_held or progress.is_early(world, run)
    for column in run.all_columns():
        for index in column.waiting:
            verdict = readiness.verdict(world, run, column, index)
            assert verdict is WAIT or (verdict is GO and is_held), (column.node.task_id, index)
    if not run.is_held and world.fleet.processes < world.settings.parallelism:
        for instance in run.instances():
            if instance.state is TaskState.SCHEDULED:
                assert any(world.limits.reached(run, instance)), f"{instance.key} could start"
