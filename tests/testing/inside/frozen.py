from datetime import timedelta

from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
from airflow.sdk import DAG, task, timezone
from freezegun import freeze_time


@freeze_time("2025-03-09")
def test_tasks_see_a_frozen_clock():
    with DAG("frozen") as dag:

        @task(retries=1)
        def today(ds, ti):
            assert ti.try_number == 2
            return [ds, str(timezone.utcnow())]

        TimeDeltaSensor(task_id="wait", delta=timedelta(days=-1), deferrable=True) >> today()

    pulled = dag.test().get_task_instance("today").xcom_pull()

    assert pulled == ["2025-03-09", "2025-03-09 00:00:00+00:00"]
