"""What people do at any moment."""

from datetime import timedelta

from dexaflow.model import commands
from dexaflow.model.backfill import BackfillRequest, CancelBackfill, CreateBackfill, Reprocess
from dexaflow.model.dag import Origin
from dexaflow.model.lineage import PostAssetEvent
from dexaflow.model.run import Pool, RunKey, TaskSelector
from dexaflow.model.states import RunState, SchedulingState, TaskState, TriggeredBy
from dexaflow.model.timetable import DataInterval, RunInfo
from tests.simulation import dags

DAG_IDS = (dags.WORK, dags.CLOCK, dags.CONSUMER)


def deploy(random, dag_id=None):
    spec = dags.version_of(dag_id or random.choice(DAG_IDS), random)
    bundle = random.choice([None, *dags.CODEBASES[1:]])
    return commands.RegisterDag(
        spec=spec,
        digest=f"{random.getrandbits(32):x}",
        origin=Origin(project=dags.CODEBASES[0], file="dag.py", bundle=bundle),
        state_if_new=SchedulingState.ACTIVE,
    )


def size_pool(random):
    slots, include_deferred = random.randint(2, 3), random.random() < 0.5
    return commands.SetPool(Pool(name=dags.POOL, slots=slots, include_deferred=include_deferred))


def trigger(random):
    return commands.TriggerRun(
        dag_id=dags.WORK,
        run_id=f"run-{random.getrandbits(24):06x}",
        logical_date=random.choice([None, dags.BEGINNING - timedelta(days=random.randint(1, 9))]),
        triggered_by=TriggeredBy.CLI,
    )


def any_command(random, database):
    tasks = database.rows("SELECT dag_id, run_id, task_id FROM task_instance ORDER BY id")
    if tasks and random.random() < 0.5:
        dag_id, run_id, task_id = random.choice(tasks)
        return _meddle(random, RunKey(dag_id, run_id), (TaskSelector(task_id),))
    states = [SchedulingState.ACTIVE, *SchedulingState]
    choices = {
        lambda: trigger(random): 6,
        lambda: deploy(random): 4,
        lambda: commands.SetSchedulingState(random.choice(DAG_IDS), random.choice(states)): 4,
        lambda: PostAssetEvent(asset_id=1): 3,
        lambda: size_pool(random): 2,
        lambda: _backfill(random): 2,
        lambda: CancelBackfill(backfill_id=1): 1,
        lambda: commands.RetireDag(random.choice(DAG_IDS)): 1,
        lambda: commands.DeleteDag(dags.WORK): 1,
    }
    return random.choices(list(choices), list(choices.values()))[0]()


def _backfill(random):
    dates = [dags.BEGINNING - timedelta(hours=hours) for hours in (2, 1)]
    request = BackfillRequest(
        dag_id=dags.CLOCK,
        from_date=dates[0],
        to_date=dates[-1],
        reprocess=random.choice([Reprocess.NONE, Reprocess.FAILED]),
        max_active_runs=random.randint(1, 2),
    )
    return CreateBackfill(request, tuple(RunInfo(it, DataInterval(it, it)) for it in dates))


def _meddle(random, run, tasks):
    downstream = random.random() < 0.5
    task_mark = random.choice([TaskState.SUCCESS, TaskState.FAILED])
    run_mark = random.choice([RunState.SUCCESS, RunState.FAILED, RunState.QUEUED])
    return random.choice(
        [
            commands.ClearTasks(**run._asdict(), tasks=tasks, downstream=downstream),
            commands.ClearRun(run, run_on_latest_version=random.random() < 0.5),
            commands.MarkTasks(run=run, state=task_mark, tasks=tasks, downstream=downstream),
            commands.MarkRun(run, run_mark),
            commands.DeleteRun(run),
        ]
    )
