"""`dexaflow run`."""

import asyncio
import signal
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

import typer
import uvloop
from rich.console import Console
from rich.live import Live
from rich.text import Text

from dexaflow.cli.arguments import parse_conf, parse_moment
from dexaflow.cli.progress import Progress, task_table
from dexaflow.cli.terminal import STATE_STYLES, Output, OutputOption, notify, print_json
from dexaflow.model.changes import StoredRun
from dexaflow.model.commands import TriggerRun
from dexaflow.model.errors import UserError
from dexaflow.model.exit_codes import INTERRUPTED, RUN_FAILED
from dexaflow.model.run import TaskInstance
from dexaflow.model.states import RunState, TriggeredBy
from dexaflow.scheduler.standalone import standalone
from dexaflow.workspace import Project, find_project
from dexaflow.workspace.home import new_run_record

app = typer.Typer()


@app.command(epilog="""Example: dexaflow run dags/orders.py --conf '{"region": "north"}'""")
def run(
    path: Annotated[Path, typer.Argument(help="A Dag file, or a project's folder.")],
    dag: Annotated[str | None, typer.Option(metavar="ID", help="Which, if several.")] = None,
    conf: Annotated[str | None, typer.Option(metavar="JSON", help="The run's conf.")] = None,
    logical_date: Annotated[
        str | None, typer.Option(metavar="DATE", help="In ISO 8601.", show_default="now")
    ] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run a Dag once, with no server. Exits 0 on success, 2 on failure and 1 on bad input."""
    run_conf = parse_conf(conf)
    _check_path(path)
    project = find_project(path)
    date = datetime.now(UTC)
    if logical_date:
        date = parse_moment("--logical-date", logical_date, project.settings.default_timezone)
    console = Console(stderr=output is Output.JSON, highlight=False)
    try:
        stored = uvloop.run(_run(project, dag, run_conf, date, console))
    except (KeyboardInterrupt, asyncio.CancelledError):
        print("Interrupted. The run's tasks have been stopped.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None
    if output is Output.JSON:
        _print_json(stored)
    else:
        _print_table(stored, console)
    raise typer.Exit(0 if stored.run.state is RunState.SUCCESS else RUN_FAILED)


def _check_path(path: Path) -> None:
    if not path.exists() and len(path.parts) == 1 and not path.suffix:
        raise UserError(
            f"There is no file or folder {path}. If that is a Dag's id, name its file or its "
            f"project's folder, and add `--dag {path}` if there are several Dags in it."
        )
    if path.is_file() and path.suffix not in (".py", ".zip"):
        raise UserError(f"{path} is not a Dag file. Name a .py file, a .zip file or a folder.")


async def _run(
    project: Project, dag_id: str | None, conf: dict[str, Any], date: datetime, console: Console
) -> StoredRun:
    _cancel_on_signals()
    with new_run_record() as folder:
        async with standalone(project, folder, notify) as local:
            spec = await local.load(dag_id)
            progress = Progress(console, spec.dag_id)
            local.scheduler.observers.append(progress)
            trigger = TriggerRun(
                dag_id=spec.dag_id, triggered_by=TriggeredBy.TEST, conf=conf, logical_date=date
            )
            with Live(progress, console=console, transient=True, redirect_stdout=False):
                return await local.run(trigger)


def _cancel_on_signals() -> None:
    task = asyncio.current_task()
    assert task
    signals = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
        signals.append(signal.SIGHUP)
    for number in signals:
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)


def _in_order(stored: StoredRun) -> list[TaskInstance]:
    """Tasks as they ran, and the instances of each by their place."""
    last = datetime.max.replace(tzinfo=UTC)
    first_start: dict[str, datetime] = {}
    for instance in stored.instances:
        known = first_start.get(instance.task_id, last)
        first_start[instance.task_id] = min(known, instance.start_date or last)
    return sorted(
        stored.instances, key=lambda instance: (first_start[instance.task_id], instance.key)
    )


def _print_table(stored: StoredRun, console: Console) -> None:
    run = stored.run
    console.print()
    console.print(task_table(_in_order(stored)))
    took = "" if run.duration is None else f" in {run.duration:.2f} s"
    state = (run.state, STATE_STYLES[run.state])
    console.print(Text.assemble(f"\n{run.dag_id} {run.run_id}: ", state, took), soft_wrap=True)


def _print_json(stored: StoredRun) -> None:
    tasks = [
        {
            "task_id": instance.task_id,
            "map_index": instance.map_index,
            "iteration": instance.iteration or None,
            "state": instance.state.public,
            "try_number": instance.try_number,
            "operator": instance.operator_class,
            "rendered_map_index": instance.rendered_map_index,
            "start_date": instance.start_date,
            "end_date": instance.end_date,
            "duration": instance.duration,
        }
        for instance in _in_order(stored)
    ]
    run = stored.run
    summary = {"dag_id": run.dag_id, "run_id": run.run_id, "state": run.state, "tasks": tasks}
    print_json(summary)
