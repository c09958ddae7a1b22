"""`dexaflow backfill`."""

import time
from typing import Annotated, Any

import typer

from dexaflow.cli.arguments import DagId, SomeDagId, parse_conf, parse_moment
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    notify,
    print_json,
    print_result,
    print_table,
    printable,
)
from dexaflow.client import Client, connect
from dexaflow.model.backfill import Reprocess
from dexaflow.model.exit_codes import RUN_FAILED

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Run a Dag for past dates.")
app.add_typer(_group, name="backfill")

BackfillId = Annotated[int, typer.Argument(metavar="ID")]

_POLL_SECONDS = 0.25
_DONE = ("success", "failed", "skipped", "removed")


@_group.command(epilog="Example: dexaflow backfill create sales --from 2025-01-01 --to 2025-01-31")
def create(
    dag_id: DagId,
    first: Annotated[
        str, typer.Option("--from", "--from-date", metavar="DATE", help="In the Dag's zone.")
    ],
    last: Annotated[
        str,
        typer.Option(
            "--to", "--to-date", metavar="DATE", help="Included. A date alone is its midnight."
        ),
    ],
    reprocess: Annotated[
        Reprocess,
        typer.Option("--reprocess", "--reprocess-behavior", help="Finished runs to run again."),
    ] = Reprocess.NONE,
    max_active_runs: Annotated[int, typer.Option(min=1, help="Apart from the Dag's own.")] = 10,
    reverse: Annotated[
        bool, typer.Option("--reverse", "--run-backwards", help="The latest date first.")
    ] = False,
    conf: Annotated[str | None, typer.Option(metavar="JSON", help="The runs' conf.")] = None,
    drain: Annotated[
        bool, typer.Option("--drain", help="Make no scheduled runs, and leave the Dag paused.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list the dates.")] = False,
    wait: Annotated[bool, typer.Option(help="Show its progress until it ends.")] = True,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Make a backfill. Exits with 2 if any of its runs fails."""
    client = connect(target)
    schedule = client.get("/api/v2/dags/{}/nextRuns", dag_id, limit=0)
    body = {
        "dag_id": dag_id,
        "from_date": parse_moment("--from", first, schedule["timezone"]),
        "to_date": parse_moment("--to", last, schedule["timezone"]),
        "reprocess_behavior": reprocess,
        "max_active_runs": max_active_runs,
        "run_backwards": reverse,
        "dag_run_conf": None if conf is None else parse_conf(conf),
        "drain_dag": drain,
    }
    if dry_run:
        _show_dates(client.post("/api/v2/backfills/dry_run", body=body)["backfills"], output)
        return
    backfill = client.post("/api/v2/backfills", body=body)
    notify(f"Backfill {backfill['id']} of {dag_id} is made.")
    if schedule["is_paused"] and not drain:
        notify("It waits, because the Dag is paused. Unpause it, or cancel and use --drain.")
    elif wait:
        backfill = _follow(client, backfill["id"])
        notify(_tally(backfill["dates"]))
    if output is Output.JSON:
        print_json(backfill)
    if backfill.get("dates", {}).get("failed"):
        raise typer.Exit(RUN_FAILED)


@_group.command("list", epilog="Example: dexaflow backfill list sales")
def list_backfills(
    dag_id: SomeDagId = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List the latest 50 backfills, of one Dag or of all."""
    client = connect(target)
    latest = client.each("backfills", "/ui/backfills", limit=50, dag_id=dag_id, order_by="-id")
    backfills = [client.get("/api/v2/backfills/{}/progress", it["id"]) for it in latest]
    if output is Output.JSON:
        print_json(backfills)
    elif not backfills:
        notify("There are no backfills.")
    else:
        rows = [
            (
                it["id"],
                it["dag_id"],
                it["from_date"],
                it["to_date"],
                _state(it),
                _tally(it["dates"]),
            )
            for it in backfills
        ]
        print_table(("ID", "Dag", "From", "To", "State", "Runs"), rows)


@_group.command(epilog="Example: dexaflow backfill pause 12")
def pause(
    backfill_id: BackfillId, target: TargetOption = None, output: OutputOption = Output.TEXT
) -> None:
    """Start no more of its runs for now."""
    backfill = connect(target).put("/api/v2/backfills/{}/pause", backfill_id)
    print_result(output, backfill, f"✓ Backfill {backfill_id} is paused")


@_group.command(epilog="Example: dexaflow backfill resume 12")
def resume(
    backfill_id: BackfillId, target: TargetOption = None, output: OutputOption = Output.TEXT
) -> None:
    """Go on with a paused backfill."""
    backfill = connect(target).put("/api/v2/backfills/{}/unpause", backfill_id)
    print_result(output, backfill, f"✓ Backfill {backfill_id} goes on")


@_group.command(epilog="Example: dexaflow backfill cancel 12")
def cancel(
    backfill_id: BackfillId, target: TargetOption = None, output: OutputOption = Output.TEXT
) -> None:
    """Start no more of its runs. Those that have started finish."""
    backfill = connect(target).put("/api/v2/backfills/{}/cancel", backfill_id)
    print_result(output, backfill, f"✓ Backfill {backfill_id} is cancelled")


def _show_dates(runs: list[dict[str, Any]], output: Output) -> None:
    if output is Output.JSON:
        print_json(runs)
        return
    for run in runs:
        print(printable(run["logical_date"] or run["partition_key"]))
    notify(f"{len(runs)} would run. Nothing was made.")


def _follow(client: Client, backfill_id: int) -> Any:
    # Here, since it is slow to import and the other commands have no need of it.
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "{task.description}")
    try:
        with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
            bar = progress.add_task("")
            while True:
                backfill = client.get("/api/v2/backfills/{}/progress", backfill_id)
                if backfill["completed_at"]:
                    return backfill
                dates = backfill["dates"]
                progress.update(
                    bar,
                    total=sum(dates.values()),
                    completed=sum(dates.get(state, 0) for state in _DONE),
                    description=f"{_state(backfill)}: {_tally(dates)}",
                )
                time.sleep(_POLL_SECONDS)
    except KeyboardInterrupt:
        notify(f"It goes on. To stop it, run `dexaflow backfill cancel {backfill_id}`.")
        raise


def _state(backfill: dict[str, Any]) -> str:
    if backfill["completed_at"]:
        return "cancelled" if backfill["is_paused"] else "finished"
    return "paused" if backfill["is_paused"] else "running"


def _tally(dates: dict[str, int]) -> str:
    states = (*_DONE, "running", "queued", "waiting")
    return ", ".join(f"{dates[state]} {state}" for state in states if state in dates)
