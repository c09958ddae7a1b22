"""The workloads as Dagster jobs. Its default executor gives each op a process."""

import subprocess

import dagster as dg
from sizes import CHAIN, DEPTH, MAP, WIDTH


@dg.op
def extract():
    return {"north": 120.5, "south": 80.25, "west": 42.0}


@dg.op
def transform(sales):
    return {"total": sum(sales.values()), "regions": len(sales)}


@dg.op
def load(summary):
    print(f"Total: {summary['total']:.2f}")


@dg.job
def etl():
    load(transform(extract()))


@dg.op
def add_one(number: int = 0):
    return number + 1


@dg.job
def chain():
    number = add_one.alias("step_0")()
    for step in range(1, CHAIN):
        number = add_one.alias(f"step_{step}")(number)


@dg.op(out=dg.DynamicOut())
def numbers():
    for number in range(MAP):
        yield dg.DynamicOutput(number, mapping_key=str(number))


@dg.op
def square(number):
    return number * number


@dg.op
def total(squares):
    return sum(squares)


@dg.job
def fan_out():
    total(numbers().map(square).collect())


@dg.op(ins={"after": dg.In(dg.Nothing)})
def in_python(context):
    return context.op_handle.name


@dg.op(ins={"after": dg.In(dg.Nothing)})
def in_bash(context):
    command = ["bash", "-c", f"echo {context.op_handle.name}"]
    return subprocess.check_output(command, text=True).strip()


@dg.job
def layers():
    above = []
    for depth in range(DEPTH):
        layer = []
        for place in range(WIDTH):
            work = (in_bash if (depth + place) % 2 else in_python).alias(f"task_{depth}_{place}")
            layer.append(work(after=[above[place], above[place - 1]]) if above else work())
        above = layer


# Dagster's docs advise the fork server to cut the cost of a process.
forkserver = {"preload_modules": [__name__, "dagster_postgres"]}
executor = dg.multiprocess_executor.configured({"start_method": {"forkserver": forkserver}})
definitions = dg.Definitions(jobs=[etl, chain, fan_out, layers], executor=executor)
