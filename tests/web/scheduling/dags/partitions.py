from airflow.sdk import (
    DAG,
    Asset,
    CronPartitionTimetable,
    DayWindow,
    MinimumCount,
    PartitionedAssetTimetable,
    RollupMapper,
    StartOfDayMapper,
    task,
)

clicks = Asset("clicks")

with DAG(
    "hourly_clicks",
    schedule=CronPartitionTimetable("0 * * * *", timezone="UTC"),
    is_paused_upon_creation=True,
):

    @task(outlets=[clicks])
    def count():
        pass

    count()

by_day = RollupMapper(
    upstream_mapper=StartOfDayMapper(), window=DayWindow(), wait_policy=MinimumCount(3)
)
with DAG(
    "daily_clicks",
    schedule=PartitionedAssetTimetable(assets=clicks, default_partition_mapper=by_day),
):

    @task
    def tell(dag_run=None, triggering_asset_events=None):
        return [dag_run.partition_key, len(triggering_asset_events[clicks])]

    tell()
