"""One task mapped over another's list, and a third that sums the results."""

from airflow.sdk import DAG, task

with DAG("fan_out", params={"width": 200}):

    @task
    def numbers(params):
        return list(range(params["width"]))

    @task
    def square(number):
        return number * number

    @task
    def total(squares):
        return sum(squares)

    total(square.expand(number=numbers()))
