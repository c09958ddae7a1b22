"""Gives Lite each kind of work at a usual size and at ten times that, and compares what it costs.

    python -m scripts.scale
    python -m scripts.scale log_lines map

The cost is the CPU time of all its processes, and the most memory that its main process and its
agent took on. It needs Linux.
"""

import argparse
import contextlib
import io
import json
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import psutil

from tests.support.lite import running_lite, write_files

MOST_GROWTH = 15
"""Ten, and the noise of a busy machine."""
NEGLIGIBLE_MIB = 20
DAGS = """
    from airflow.sdk import DAG, task

    @task
    def rows(params):
        return [{"id": number, "name": f"row {number}"} for number in range(params["size"])]

    with DAG("log_lines"):
        @task
        def talk(params):
            for number in range(params["size"]):
                print(f"{number:07}")
        talk()

    with DAG("xcom"):
        task(lambda rows: len(rows), task_id="count")(rows())

    with DAG("map"):
        each = task(lambda row: row["id"], task_id="each").expand(row=rows())
        task(lambda ids: sum(ids), task_id="total")(each)

    with DAG("conf"):
        task(lambda params: len(params), task_id="count")()
"""
CHAIN = """
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.sdk import DAG, chain

    with DAG("{dag_id}"):
        chain(*(EmptyOperator(task_id=f"t{{number}}") for number in range({size})))
"""


def wait_for(condition):
    """Seldom, since each look is charged to Lite."""
    deadline = time.monotonic() + 900
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(1)


def run(lite, dag_id, conf):
    made = lite.trigger(dag_id, conf=conf)
    state = f"dags/{dag_id}/dagRuns"
    wait_for(lambda: not lite.get(state, state=["queued", "running"], limit=0)["total_entries"])
    assert lite.finish(made) == "success"
    return made


def log_lines(lite, size):
    lines = lite.log(run(lite, "log_lines", {"size": size}), "talk").splitlines()
    assert [int(line) for line in lines if line.isdigit()] == list(range(size))


def xcom(lite, size):
    made = run(lite, "xcom", {"size": size})
    assert len(lite.get(f"{made}/taskInstances/rows/xcomEntries/return_value")["value"]) == size


def map_(lite, size):
    run(lite, "map", {"size": size})


def conf(lite, size):
    run(lite, "conf", {f"key{number}": number for number in range(size)})


def request_body(lite, size):
    entities = [{"key": f"{size}-{number}", "value": "v"} for number in range(size)]
    answer = lite.send(
        "PATCH", "variables", {"actions": [{"action": "create", "entities": entities}]}
    )
    assert len(answer["create"]["success"]) == size


def tasks(lite, size, config=None):
    """From the save of its file, through a run, to the UI's grid and graph."""
    dag_id = f"{'yaml' if config else 'tasks'}_{size}"
    files = {"dexaflow.yaml": config or "", "dag.py": CHAIN.format(dag_id=dag_id, size=size)}
    write_files(lite.root / "dags" / dag_id, files)
    wait_for(lambda: lite.api.get(f"/api/v2/dags/{dag_id}").is_success or lite.import_errors())
    assert not lite.import_errors()
    run_id = lite.get(run(lite, dag_id, {}))["dag_run_id"]
    for page in (
        f"grid/structure/{dag_id}",
        f"grid/ti_summaries/{dag_id}?run_ids={quote(run_id)}",
        f"structure/structure_data?dag_id={dag_id}",
    ):
        lite.api.get(f"/ui/{page}").raise_for_status()


def yaml(lite, size):
    """It has a setting for each task of a Dag."""
    tasks(lite, size, "tasks:\n" + "".join(f"  t{n}: {{retries: 1}}\n" for n in range(size)))


WORK = {
    "log_lines": (log_lines, 20_000),
    "xcom": (xcom, 10_000),
    "map": (map_, 50),
    "conf": (conf, 2_000),
    "request_body": (request_body, 500),
    "tasks": (tasks, 500),
    "yaml": (yaml, 500),
}


class Cost(NamedTuple):
    seconds: float
    mib: float


def cpu_seconds(lite):
    """That of a process that has ended is counted with its parent."""
    total = 0
    for process in lite.processes():
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def peak_mib(pids):
    statuses = (Path(f"/proc/{pid}/status").read_text() for pid in pids)
    return sum(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) / 1024


def cost_of(lite, work, size):
    (address,) = lite.home.glob("workspaces/*/agent.json")
    lasting = lite.process.pid, json.loads(address.read_text())["pid"]
    for pid in lasting:
        Path(f"/proc/{pid}/clear_refs").write_text("5")  # forgets the peak so far
    seconds, mib = cpu_seconds(lite), peak_mib(lasting)
    work(lite, size)
    return Cost(cpu_seconds(lite) - seconds, peak_mib(lasting) - mib)


def compare(lite, name):
    """Whether it grows no faster than the work."""
    work, size = WORK[name]
    work(lite, 1)
    usual, large = cost_of(lite, work, size), cost_of(lite, work, 10 * size)
    is_linear = large.seconds <= MOST_GROWTH * usual.seconds
    is_linear &= large.mib <= MOST_GROWTH * usual.mib + NEGLIGIBLE_MIB
    figures = (f"{it.seconds:6.2f} s {it.mib:5.0f} MiB" for it in (usual, large))
    print(f"{name:<13}{size:>7,}", *figures, "" if is_linear else "TOO FAST", file=sys.__stdout__)
    return is_linear


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=", ".join(WORK))
    names = parser.parse_args().names or WORK
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        root = Path(folder, "repo")
        write_files(root, {"dags/sizes/dag.py": DAGS, "dexaflow.workspace.yaml": ""})
        environ = {
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "600",
        }
        with running_lite(root, Path(folder, "home"), environ=environ) as lite:
            verdicts = [compare(lite, name) for name in names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
