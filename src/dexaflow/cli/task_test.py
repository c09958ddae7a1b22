"""`dexaflow tasks test` and `dexaflow tasks render`."""

import signal
import tempfile
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
from msgspec import Raw

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, notify, output_aside, print_json

RunOption = Annotated[
    str | None,
    typer.Option("--run", metavar="RUN", help="Take this run's conf, dates and upstream XComs."),
]


def test(
    dag: str,
    task: str,
    run: RunOption = None,
    pdb: Annotated[bool, typer.Option("--pdb", help="Debug it where it fails.")] = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run one task here, from the local files, and record nothing. Exits 2 if it fails."""
    _run(dag, task, run, target, output, debug=pdb)


def render(
    dag: str,
    task: str,
    run: RunOption = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show a task's templated fields, from the local files, without running it."""
    _run(dag, task, run, target, output, only_render=True)


def _run(
    dag: str,
    task: str,
    run_id: str | None,
    target: str | None,
    output: Output,
    *,
    debug: bool = False,
    only_render: bool = False,
) -> None:
    from dexaflow.client import connect
    from dexaflow.client.past_runs import read_past_run
    from dexaflow.model.task_test import RunContext, TaskTest
    from dexaflow.testing.task_command import run_task_test

    run = RunContext(logical_date=datetime.now(UTC))
    if run_id:
        run = read_past_run(connect(target), dag, run_id, task)
    if debug:
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the debugger.
    with tempfile.NamedTemporaryFile() as results:
        request = TaskTest(
            dag_id=dag,
            task_id=task,
            run=run,
            only_render=only_render,
            debug=debug,
            results_file=results.name if output is Output.JSON else None,
        )
        with output_aside(output):
            status = run_task_test(request, Path.cwd(), notify)
        if written := results.read():
            print_json(Raw(written))
    raise typer.Exit(status if status >= 0 else 128 - status)
