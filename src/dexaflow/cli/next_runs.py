"""`dexaflow dags next-runs`."""

from datetime import datetime
from typing import Annotated

import typer

from dexaflow.cli.arguments import DagId
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, notify, print_json, print_table, printable
from dexaflow.client import connect
from dexaflow.model.timetable import time_zone


def next_runs(
    dag_id: DagId,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=1000)] = 5,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show when a Dag will run next, in its own zone and in UTC."""
    schedule = connect(target).get("/api/v2/dags/{}/nextRuns", dag_id, limit=count)
    if output is Output.JSON:
        print_json(schedule)
        return
    if not schedule["runs"]:
        summary = schedule["timetable_summary"]
        print(printable(f"{dag_id} has no coming times. Its schedule is: {summary}"))
        return
    zone, rows = time_zone(schedule["timezone"]), []
    for run in schedule["runs"]:
        at = datetime.fromisoformat(run["run_after"])
        local = f"{at.astimezone(zone):%a %Y-%m-%d %H:%M:%S %Z}"
        rows.append((local, f"{at:%Y-%m-%d %H:%M:%S}", run["logical_date"] or run["partition_key"]))
    subject = "Logical date" if schedule["runs"][0]["logical_date"] else "Partition"
    print_table((f"In its zone ({zone})", "UTC", subject), rows)
    if schedule["is_paused"]:
        notify("It is paused, and will not run until it is unpaused.")
