"""The Dags that pause themselves: after too many failures, or once they have drained."""

from msgspec import json

from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs.dags import set_scheduling_state
from dexaflow.model.access import AuditEntry
from dexaflow.model.commands import SetSchedulingState
from dexaflow.model.states import RunState, SchedulingState


def pause_if_failing(world: World, dag: LiveDag) -> None:
    limit = dag.version.spec.max_consecutive_failed_dag_runs
    if not limit or dag.record.is_paused:
        return
    runs = {run.id: run for run in world.history.last_runs(dag.record.dag_id, limit)}
    runs |= {run.record.id: run.record for run in dag.runs.values()}
    last = sorted(runs.values(), key=lambda run: (run.run_after, run.id))[-limit:]
    if len(last) == limit and all(run.state is RunState.FAILED for run in last):
        _pause(world, dag, "paused", f"Its last {limit} runs failed.")


def pause_if_drained(world: World, dag: LiveDag) -> None:
    if dag.record.scheduling_state is SchedulingState.DRAINING and not (dag.queued or dag.running):
        _pause(world, dag, "drain_completed", "All its runs have finished.")


def _pause(world: World, dag: LiveDag, event: str, reason: str) -> None:
    dag_id = dag.record.dag_id
    set_scheduling_state(world, SetSchedulingState(dag_id, SchedulingState.PAUSED))
    extra = json.encode({"reason": reason}).decode()
    world.save(
        AuditEntry(
            id=world.new_id(),
            at=world.now,
            event=event,
            owner="scheduler",
            dag_id=dag_id,
            extra=extra,
        )
    )
