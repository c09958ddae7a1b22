"""A file that imports pandas, with ten tasks that use it."""

import pandas as pd
from airflow.sdk import DAG, task

with DAG("with_pandas"):

    @task
    def extract():
        return [{"region": number % 8, "amount": number} for number in range(200)]

    @task
    def sales_of(region, rows):
        return int(pd.DataFrame(rows).groupby("region")["amount"].sum()[region])

    @task
    def total(sums):
        return int(pd.Series(sums).sum())

    rows = extract()
    total([sales_of(region, rows) for region in range(8)])
