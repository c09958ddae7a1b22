"""Three Dags: one of any shape, one on a schedule, and one that consumes the asset of that."""

from datetime import UTC, datetime, timedelta

from msgspec import structs

from dexaflow.model.assets import Asset
from dexaflow.model.spec import DagSpec, DeadlineAlert, DeadlineReference, TaskSpec
from dexaflow.model.timetable import AssetTriggeredTimetable, CronTriggerTimetable
from tests.engine.random_dags import CALLBACKS, random_dag

WORK, CLOCK, CONSUMER = "work", "clock", "consumer"
PRODUCER = "produce"
CODEBASES = ("project", "bundle-a", "bundle-b")
POOL = "narrow"

BEGINNING = datetime(2025, 6, 1, tzinfo=UTC)
SLOTS = [BEGINNING + timedelta(minutes=minutes) for minutes in (0, 10, 20)]

ASSET = Asset("orders", "s3://orders")
OUTLETS = [{"type": "Asset", "name": ASSET.name, "uri": ASSET.uri}]


def version_of(dag_id, random):
    shape = {WORK: _work, CLOCK: _clock, CONSUMER: _consumer}[dag_id]
    limits = {"max_active_runs": random.randint(1, 3), "max_active_tasks": random.randint(1, 3)}
    return structs.replace(shape(random), dag_id=dag_id, **limits)


def _work(random):
    spec = min((random_dag(random) for _ in range(3)), key=lambda spec: len(spec.tasks))
    late = DeadlineAlert(reference=DeadlineReference.QUEUED_AT, interval=timedelta(minutes=5))
    return structs.replace(spec, deadlines=(late,) if random.random() < 0.2 else ())


def _clock(random):
    retries = random.randint(0, 1)
    return DagSpec(
        dag_id=CLOCK,
        tasks=(TaskSpec(task_id=PRODUCER, outlets=(ASSET,), retries=retries, pool=POOL),),
        timetable=CronTriggerTimetable(("*/10 * * * *",)),
        start_date=SLOTS[0],
        end_date=SLOTS[-1],
        catchup=True,
    )


def _consumer(random):
    return DagSpec(
        dag_id=CONSUMER,
        tasks=(TaskSpec(task_id="consume", is_empty=random.random() < 0.6),),
        timetable=AssetTriggeredTimetable(ASSET, batch_events=random.random() < 0.5),
        callbacks=CALLBACKS if random.random() < 0.2 else frozenset(),
    )
