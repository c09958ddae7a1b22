"""Runs Dags on a live Airflow and reads how they ended."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg

from scripts.oracle.rest import Dag, Run, TaskInstance
from scripts.oracle.server import Airflow
from scripts.oracle.suites import Trigger
from tests.conformance.outcomes import InstanceKey, Outcome, stable_xcoms
from tests.conformance.recordings import Recording

RUNS_AT_ONCE = 8

# The REST API turns XComs into text for display, so they are read where they are stored.
XCOMS = "SELECT task_instance_id::text, key, value FROM xcom_v2 WHERE task_instance_id = ANY(%s)"
ENDED_RUNS = "SELECT dag_id, run_id FROM dag_run WHERE state IN ('success', 'failed')"
# Airflow fails a task that is due again before it has noticed the exit of the last process.
# That is a race of its own, and says nothing about the Dag.
SPOILED_RUNS = """
    SELECT dag_id, run_id FROM log
    WHERE event = 'state mismatch' AND extra ~ 'state attribute is (scheduled|queued)'
"""


def record(airflow: Airflow, cases: Sequence[tuple[Dag, Trigger]]) -> Iterator[Recording]:
    """Run each Dag once, a few at a time, and yield the recordings as the runs end."""
    waiting = deque(cases)
    active: dict[tuple[str, str], tuple[Run, Dag, Trigger]] = {}
    spoiled = []
    with psycopg.connect(airflow.database_url, autocommit=True) as database:
        while waiting or active:
            while waiting and len(active) < RUNS_AT_ONCE:
                dag, trigger = waiting.popleft()
                run = airflow.api.trigger(dag.dag_id, trigger.conf, trigger.logical_date)
                active[run.dag_id, run.run_id] = run, dag, trigger
            ended = airflow.api.wait_for(
                f"one of {[dag_id for dag_id, _ in active]} to end",
                lambda: active.keys() & set(database.execute(f"{ENDED_RUNS} UNION {SPOILED_RUNS}")),
            )
            for key in ended:
                run, dag, trigger = active.pop(key)
                if key in database.execute(SPOILED_RUNS).fetchall():
                    spoiled.append(dag.dag_id)
                else:
                    yield _recording(airflow, database, run, dag, trigger)
    if spoiled:
        raise SystemExit(f"Airflow lost track of a task. Run these again: {' '.join(spoiled)}")


def _recording(
    airflow: Airflow, database: psycopg.Connection[Any], run: Run, dag: Dag, trigger: Trigger
) -> Recording:
    instances = airflow.api.task_instances(run)
    xcoms: dict[str, dict[str, Any]] = defaultdict(dict)
    for instance_id, key, value in database.execute(XCOMS, [[each.id for each in instances]]):
        xcoms[instance_id][key] = value
    outcomes = {_key(each): _outcome(each, xcoms[each.id]) for each in instances}
    if len(outcomes) != len(instances):
        raise RuntimeError(f"{run.dag_id} has task instances that a recording cannot tell apart.")
    return Recording(
        dag_id=dag.dag_id,
        file=dag.relative_fileloc,
        tags=sorted(tag.name for tag in dag.tags),
        conf=trigger.conf,
        logical_date=trigger.logical_date,
        state=airflow.api.refresh(run).state,
        tasks={str(key): outcomes[key] for key in sorted(outcomes)},
    )


def _key(instance: TaskInstance) -> InstanceKey:
    iteration = instance.loop_iteration.iteration if instance.loop_iteration else 0
    return InstanceKey(instance.task_id, instance.map_index, iteration)


def _outcome(instance: TaskInstance, xcoms: dict[str, Any]) -> Outcome:
    # With no template, the API gives the map index itself as the label.
    has_label = instance.rendered_map_index != str(instance.map_index)
    label = instance.rendered_map_index if has_label else None
    return Outcome(instance.state, instance.try_number, stable_xcoms(xcoms), label)
