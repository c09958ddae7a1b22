"""One task that updates an asset, and one that waits for it."""

from airflow.sdk import DAG, Asset, task

sales = Asset("sales")

with DAG("producer", is_paused_upon_creation=False):

    @task(outlets=[sales])
    def write():
        pass

    write()

with DAG("consumer", schedule=[sales], is_paused_upon_creation=False):

    @task
    def read():
        pass

    read()
