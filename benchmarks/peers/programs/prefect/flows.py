"""The workloads as Prefect flows, with its default task runner. As a script, it serves them."""

import json
import subprocess

from prefect import flow, serve, task
from prefect.states import Completed
from sizes import CHAIN, DEPTH, MAP, WIDTH


def finish(result):
    """The server keeps a state's message, so the benchmark can read the result there."""
    return Completed(message=json.dumps(result))


@task
def extract():
    return {"north": 120.5, "south": 80.25, "west": 42.0}


@task
def transform(sales):
    return {"total": sum(sales.values()), "regions": len(sales)}


@task(log_prints=True)
def load(total):
    print(f"Total: {total:.2f}")


@flow
def etl():
    summary = transform(extract())
    load(summary["total"])
    return finish(summary)


@task
def add_one(number):
    return number + 1


@flow
def chain():
    number = 0
    for _ in range(CHAIN):
        number = add_one(number)
    return finish(number)


@task
def numbers():
    return list(range(MAP))


@task
def square(number):
    return number * number


@task
def total(squares):
    return sum(squares)


@flow
def fan_out():
    return finish(total(square.map(numbers())))


@task
def work(name, in_bash):
    if in_bash:
        return subprocess.check_output(["bash", "-c", f"echo {name}"], text=True).strip()
    return name


@flow
def layers():
    above = []
    for depth in range(DEPTH):
        above = [
            work.submit(
                f"task_{depth}_{place}",
                (depth + place) % 2,
                wait_for=[above[place], above[place - 1]] if above else [],
            )
            for place in range(WIDTH)
        ]
    return finish([future.result() for future in above][-1])


FLOWS = {"etl": etl, "chain": chain, "fan_out": fan_out, "layers": layers}

if __name__ == "__main__":
    # As many at once as tuned Airflow runs tasks.
    serve(*(each.to_deployment(name) for name, each in FLOWS.items()), limit=8)
