"""One Dag for each way of counting intervals. They run until LAST_DAY of January 2024."""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, DeltaDataIntervalTimetable

SCHEDULES = {
    "at_midnight": "@daily",
    "by_cron_interval": CronDataIntervalTimetable("0 0 * * *", "UTC"),
    "by_delta_interval": DeltaDataIntervalTimetable(timedelta(days=1)),
}

for dag_id, schedule in SCHEDULES.items():
    with DAG(
        dag_id,
        schedule=schedule,
        catchup=True,
        start_date=datetime(2024, 1, 1, tzinfo=UTC),
        end_date=datetime(2024, 1, int(os.environ.get("LAST_DAY", 3)), tzinfo=UTC),
    ):
        EmptyOperator(task_id="work")

yearly = CronDataIntervalTimetable("@yearly", "UTC")
with DAG("latest_only", schedule=yearly, start_date=datetime(2020, 1, 1, tzinfo=UTC)):
    EmptyOperator(task_id="work")
