"""### Heartbeat

Runs every minute once it is switched on. The first try of each run fails, and the second works.
"""

from datetime import datetime, timedelta

from airflow.sdk import dag, task


@dag(
    schedule="* * * * *",
    start_date=datetime(2026, 1, 1),
    catchup=False,
    description="A cron schedule and retries.",
    default_args={"owner": "examples"},
    tags=["schedule"],
    doc_md=__doc__,
)
def heartbeat():
    @task(retries=2, retry_delay=timedelta(seconds=1))
    def ping(ti=None, dag_run=None) -> None:
        if ti.try_number == 1:
            raise ConnectionError("No answer. This one is on purpose.")
        print(f"Alive at {dag_run.run_after:%H:%M}, on try {ti.try_number}")

    ping()


heartbeat()
