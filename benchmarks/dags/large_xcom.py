"""Three tasks that pass 10 MB of rows."""

from airflow.sdk import DAG, task

with DAG("large_xcom"):

    @task(show_return_value_in_logs=False)
    def extract():
        return [{"id": number, "text": "x" * 1000} for number in range(10_000)]

    @task(show_return_value_in_logs=False)
    def transform(rows):
        return [row | {"text": row["text"].upper()} for row in rows]

    @task
    def load(rows):
        return len(rows)

    load(transform(extract()))
