"""Setting aside the work on which our own code broke.

It changes the records before they are loaded, and so needs none of the rules that may be at fault.
"""

from dexaflow.engine.memory.world import World
from dexaflow.model.changes import Snapshot, StoredRun
from dexaflow.model.dag import DagWarning
from dexaflow.model.faults import Fault
from dexaflow.model.states import RunState, SchedulingState, TaskState

WARNING_KIND = "fault"


def abandon(world: World, snapshot: Snapshot, fault: Fault) -> None:
    """Fail the run. If it was never stored, or the Dag is to blame, pause the Dag."""
    reason = f"Dexaflow failed on this: {fault.error}. Please report it, with the server's log."
    runs = [stored for stored in snapshot.runs if stored.run.key == fault.culprit]
    if not runs:
        dag_id = fault.culprit if isinstance(fault.culprit, str) else fault.culprit.dag_id
        _pause(world, snapshot, dag_id, reason, fault)
    for stored in runs:
        _fail(world, stored, reason, fault)
        _drop(world, snapshot, stored, reason)


def _pause(world: World, snapshot: Snapshot, dag_id: str, reason: str, fault: Fault) -> None:
    for dag in (dag for dag in snapshot.dags if dag.dag_id == dag_id):
        dag.scheduling_state = SchedulingState.PAUSED
        message = f"The Dag was paused. {reason}"
        warning = DagWarning(dag_id=dag_id, kind=WARNING_KIND, message=message, at=fault.at)
        snapshot.warnings.append(warning)
        world.save(dag)
        world.save(warning)
    # A backfill makes its runs even for a Dag that is paused.
    for backfill in (it for it in snapshot.backfills.unfinished if it.dag_id == dag_id):
        backfill.is_paused = True
        world.save(backfill)


def _fail(world: World, stored: StoredRun, reason: str, fault: Fault) -> None:
    if not stored.run.state.finished:
        stored.run.state, stored.run.end_date = RunState.FAILED, fault.at
        world.save(stored.run)
    for instance in stored.instances:
        if not instance.state.finished:
            instance.state, instance.state_reason, instance.due_at = TaskState.FAILED, reason, None
            instance.end_date = instance.updated_at = fault.at
            # Only a try that has a number shows its log.
            instance.try_number = instance.try_number or 1
            world.save(instance)
            world.log(instance.id, reason)
    for record in (*stored.triggers, *(it for it in stored.deadlines if not it.missed)):
        world.changes.delete(record)


def _drop(world: World, snapshot: Snapshot, stored: StoredRun, reason: str) -> None:
    key = stored.run.key
    for execution in snapshot.executions:
        if execution.run_key == key:
            # Its agent is told when it joins.
            execution.stop_reason = reason
            world.save(execution)
    for callback in snapshot.callbacks:
        if (callback.dag_id, callback.run_id) == key:
            callback.state = RunState.FAILED
            world.save(callback)
            world.log(callback.id, reason)
    snapshot.runs = [it for it in snapshot.runs if it is not stored]
    snapshot.callbacks = [it for it in snapshot.callbacks if not it.state.finished]
    snapshot.deadlines = [it for it in snapshot.deadlines if (it.dag_id, it.run_id) != key]
