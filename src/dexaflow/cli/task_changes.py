"""`dexaflow tasks clear` and `dexaflow tasks mark`."""

from enum import StrEnum
from typing import Annotated

import typer

from dexaflow.cli.arguments import DagId, LatestVersion, OnlyFailed
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.client import connect
from dexaflow.client.runs import Json, RemoteRun, instance_name, latest_run

Task = Annotated[str, typer.Argument(metavar="TASK")]
RunOption = Annotated[str | None, typer.Option("--run", metavar="RUN", show_default="the latest")]
MapIndex = Annotated[int | None, typer.Option(min=0, show_default="all")]
Upstream = Annotated[bool, typer.Option("--upstream", help="The tasks before it too.")]
Downstream = Annotated[bool, typer.Option("--downstream", help="The tasks after it too.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would change.")]


class Mark(StrEnum):
    SUCCESS = "success"
    FAILED = "failed"
    SKIPPED = "skipped"


def add_to(group: typer.Typer) -> None:
    group.command(epilog="Example: dexaflow tasks clear sales extract --downstream")(clear)
    group.command(epilog="Example: dexaflow tasks mark sales extract success")(mark)


def clear(
    dag_id: DagId,
    task_id: Task,
    run_id: RunOption = None,
    map_index: MapIndex = None,
    upstream: Upstream = False,
    downstream: Downstream = False,
    only_failed: OnlyFailed = False,
    latest_version: LatestVersion = None,
    dry_run: DryRun = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Have a task of a run run again."""
    run = _run_with(target, dag_id, run_id, task_id)
    body = {
        "dag_run_id": run.run_id,
        "task_ids": [task_id if map_index is None else (task_id, map_index)],
        "include_upstream": upstream,
        "include_downstream": downstream,
        "only_failed": only_failed,
        "run_on_latest_version": latest_version,
        "dry_run": dry_run,
    }
    changed = run.client.post("/api/v2/dags/{}/clearTaskInstances", dag_id, body=body)
    _report(run, changed, "Would clear" if dry_run else "✓ Cleared", output)


def mark(
    dag_id: DagId,
    task_id: Task,
    state: Mark,
    run_id: RunOption = None,
    map_index: MapIndex = None,
    upstream: Upstream = False,
    downstream: Downstream = False,
    dry_run: DryRun = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Set a task's state without running it. What had failed after it runs again."""
    run = _run_with(target, dag_id, run_id, task_id)
    path = "/taskInstances/{}" + ("" if map_index is None else f"/{map_index}")
    body = {"new_state": state, "include_upstream": upstream, "include_downstream": downstream}
    changed = run.send("PATCH", path + ("/dry_run" if dry_run else ""), task_id, body=body)
    _report(run, changed, f"Would mark {state}" if dry_run else f"✓ Marked {state}", output)


def _run_with(target: str | None, dag_id: str, run_id: str | None, task_id: str) -> RemoteRun:
    client = connect(target)
    client.get("/api/v2/dags/{}/tasks/{}", dag_id, task_id)
    return RemoteRun(client, dag_id, run_id) if run_id else latest_run(client, dag_id)


def _report(run: RemoteRun, changed: Json, verb: str, output: Output) -> None:
    instances = changed["task_instances"]
    names = ", ".join(map(instance_name, instances)) or "nothing"
    print_result(output, instances, f"{verb} in {run.run_id}: {names}")
