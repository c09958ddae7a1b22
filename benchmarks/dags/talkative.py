"""One task that prints 25,000 lines, and one that logs as many."""

import logging

from airflow.sdk import DAG, task

LINES = 25_000

with DAG("talkative"):

    @task
    def prints():
        for number in range(LINES):
            print(f"row {number} has been checked")

    @task
    def logs():
        for number in range(LINES):
            logging.getLogger(__name__).info("row %d has been loaded", number)

    prints() >> logs()
