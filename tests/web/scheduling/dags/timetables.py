import time

import pendulum
from airflow.sdk import DAG, task
from airflow.timetables.base import DagRunInfo, DataInterval, Timetable


class Workdays(Timetable):
    def next_dagrun_info(self, *, last_automated_data_interval, restriction):
        last = last_automated_data_interval
        start = last.end if last else restriction.earliest
        while start.weekday() > 4:
            start = start.add(days=1)
        return None if start > restriction.latest else DagRunInfo.interval(start, start.add(days=1))

    def infer_manual_data_interval(self, *, run_after):
        return DataInterval(run_after.start_of("day"), run_after.end_of("day"))

    def generate_run_id(self, *, run_type, run_after, data_interval, **extra):
        return f"{run_type}_{data_interval.start:%a_%d}"


class Throws(Timetable):
    def next_dagrun_info(self, **_):
        raise LookupError("no calendar")


class Hangs(Timetable):
    def next_dagrun_info(self, **_):
        time.sleep(3600)


@task
def tell(params=None):
    if params.get("fail"):
        raise ValueError("as asked")


with DAG(
    "workdays",
    schedule=Workdays(),
    start_date=pendulum.datetime(2025, 1, 3),
    end_date=pendulum.datetime(2025, 1, 7),
    catchup=True,
):
    tell()

with DAG("throws", schedule=Throws()):
    tell()

for number in range(4):
    with DAG(f"hangs_{number}", schedule=Hangs()):
        tell()

for dag_id in ("berlin", "backfilled"):
    with DAG(
        dag_id,
        schedule="30 6 * * *",
        start_date=pendulum.datetime(2025, 1, 1, tz="Europe/Berlin"),
        params={"fail": False},
        is_paused_upon_creation=True,
    ):
        tell()

with DAG("fragile", params={"fail": True}):
    tell()
