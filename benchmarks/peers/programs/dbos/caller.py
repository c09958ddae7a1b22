"""The workloads as DBOS workflows. Steps that may overlap are gathered, which needs no queue."""

import asyncio
import os
from uuid import uuid4

from calling import serve
from dbos import DBOS, SetWorkflowID
from sizes import CHAIN, DEPTH, MAP, WIDTH

DBOS(config={"name": "benchmark", "system_database_url": os.environ["DBOS_SYSTEM_DATABASE_URL"]})


@DBOS.step()
def extract():
    return {"north": 120.5, "south": 80.25, "west": 42.0}


@DBOS.step()
def transform(sales):
    return {"total": sum(sales.values()), "regions": len(sales)}


@DBOS.step()
def load(total):
    print(f"Total: {total:.2f}")


@DBOS.workflow()
def etl():
    summary = transform(extract())
    load(summary["total"])
    return summary


@DBOS.step()
def add_one(number):
    return number + 1


@DBOS.workflow()
def chain():
    number = 0
    for _ in range(CHAIN):
        number = add_one(number)
    return number


@DBOS.step()
async def numbers():
    return list(range(MAP))


@DBOS.step()
async def square(number):
    return number * number


@DBOS.step()
async def total(squares):
    return sum(squares)


@DBOS.workflow()
async def fan_out():
    return await total(await asyncio.gather(*map(square, await numbers())))


@DBOS.step()
async def work(name, in_bash):
    if not in_bash:
        return name
    bash = await asyncio.create_subprocess_exec(
        "bash", "-c", f"echo {name}", stdout=asyncio.subprocess.PIPE
    )
    output, _ = await bash.communicate()
    return output.decode().strip()


@DBOS.workflow()
async def layers():
    """Layer by layer, since a workflow must start its steps in the same order each time."""
    for depth in range(DEPTH):
        steps = [work(f"task_{depth}_{place}", (depth + place) % 2) for place in range(WIDTH)]
        names = await asyncio.gather(*steps)
    return names[-1]


WORKFLOWS = {"etl": etl, "chain": chain, "fan_out": fan_out, "layers": layers}


def call(name):
    run_id = str(uuid4())
    with SetWorkflowID(run_id):
        result = WORKFLOWS[name]()
        return run_id, asyncio.run(result) if asyncio.iscoroutine(result) else result


def count_tasks(run_id):
    return sum(step["error"] is None for step in DBOS.list_workflow_steps(run_id))


DBOS.launch()
serve(call, count_tasks)
