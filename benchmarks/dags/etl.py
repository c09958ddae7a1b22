"""Three tasks that pass small values. As a script, it runs them with `dag.test()`."""

from airflow.sdk import DAG, task

with DAG("etl") as dag:

    @task
    def extract():
        return {"north": 120.5, "south": 80.25, "west": 42.0}

    @task(multiple_outputs=True)
    def transform(sales):
        return {"total": sum(sales.values()), "regions": len(sales)}

    @task
    def load(total):
        print(f"Total: {total:.2f}")

    load(transform(extract())["total"])

if __name__ == "__main__":
    raise SystemExit(dag.test().state != "success")
