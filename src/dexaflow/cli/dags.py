"""`dexaflow dags`."""

from typing import Annotated

import typer

from dexaflow.cli.arguments import DagId
from dexaflow.cli.next_runs import next_runs
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    YesOption,
    confirm,
    notify,
    print_json,
    print_listing,
    print_result,
    print_table,
    printable,
)
from dexaflow.client import connect

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Look at the Dags of a running Dexaflow.")
app.add_typer(_group, name="dags")

DagIds = Annotated[list[str], typer.Argument(metavar="DAG...")]

_DAG = "/api/v2/dags/{}"
_DETAILS = {
    "Dag": "dag_id",
    "Description": "description",
    "File": "fileloc",
    "State": "scheduling_state",
    "Schedule": "timetable_summary",
    "Next run": "next_dagrun_run_after",
}


@_group.command("list", epilog="Example: dexaflow dags list --tag finance")
def list_dags(
    tag: Annotated[list[str] | None, typer.Option(help="Only those with one of these.")] = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List the Dags, and name the files that do not load."""
    client = connect(target)
    dags = list(client.each("dags", "/api/v2/dags", tags=tag, order_by="dag_id"))
    headings = ("Dag", "State", "Schedule", "Next run", "File")
    rows = ([dag[_DETAILS[name]] for name in headings] for dag in dags)
    print_listing(output, dags, headings, rows)
    for error in client.each("import_errors", "/api/v2/importErrors"):
        last_line = error["stack_trace"].strip().rpartition("\n")[2]
        notify(f"✗ {error['filename']} does not load: {last_line}")


@_group.command(epilog="Example: dexaflow dags show sales")
def show(dag_id: DagId, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Show a Dag and its tasks."""
    client = connect(target)
    dag = client.get(_DAG + "/details", dag_id)
    tasks = client.get(_DAG + "/tasks", dag_id)["tasks"]
    if output is Output.JSON:
        print_json(dag | {"tasks": tasks})
        return
    details = {name: dag[key] for name, key in _DETAILS.items()} | {
        "Tags": ", ".join(tag["name"] for tag in dag["tags"]),
        "Params": ", ".join(dag["params"] or ()),
    }
    print(printable("".join(f"{name + ':':13}{it}\n" for name, it in details.items() if it)))
    rows = (
        (it["task_id"], it["operator_name"], ", ".join(it["downstream_task_ids"])) for it in tasks
    )
    print_table(("Task", "Operator", "Followed by"), rows)


@_group.command(epilog="Example: dexaflow dags pause sales")
def pause(dag_ids: DagIds, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Start no more runs or tasks. Those that are running finish."""
    _set_paused(dag_ids, True, target, output)


@_group.command(epilog="Example: dexaflow dags unpause sales")
def unpause(
    dag_ids: DagIds, target: TargetOption = None, output: OutputOption = Output.TEXT
) -> None:
    """Let Dags run."""
    _set_paused(dag_ids, False, target, output)


@_group.command(epilog="Example: dexaflow dags delete old_sales --yes")
def delete(
    dag_id: DagId,
    yes: YesOption = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Delete a Dag with all its runs. It comes back, empty, for as long as its file is there."""
    client = connect(target)
    client.get(_DAG, dag_id)
    confirm(f"Delete {dag_id} from {client.name}, with all its runs?", yes)
    client.delete(_DAG, dag_id)
    print_result(output, {"deleted": [dag_id]}, f"✓ Deleted {dag_id}")


_group.command("next-runs", epilog="Example: dexaflow dags next-runs sales -n 10")(next_runs)


def _set_paused(dag_ids: list[str], is_paused: bool, target: str | None, output: Output) -> None:
    client = connect(target)
    for dag_id in dag_ids:  # so that a misspelt name changes nothing
        client.get(_DAG, dag_id)
    dags = [client.patch(_DAG, dag_id, body={"is_paused": is_paused}) for dag_id in dag_ids]
    print_result(output, dags, f"✓ {'Paused' if is_paused else 'Unpaused'} {', '.join(dag_ids)}")
