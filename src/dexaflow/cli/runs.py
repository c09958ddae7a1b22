"""`dexaflow runs`."""

from collections.abc import Sequence
from typing import Annotated

import typer

from dexaflow.cli import following
from dexaflow.cli.arguments import (
    DagId,
    LatestVersion,
    OnlyFailed,
    SomeDagId,
    parse_conf,
    parse_moment,
)
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    notify,
    print_json,
    print_listing,
    print_result,
    print_table,
    printable,
)
from dexaflow.client import connect
from dexaflow.client.runs import RUNS, Json, RemoteLog, RemoteRun, find_run, instance_name
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.model.logs import describe
from dexaflow.model.states import RunState

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Start runs, watch them, and mend them.")
app.add_typer(_group, name="runs")

_WHICH = "A run's id, with its Dag's before it if need be. A Dag alone means its latest run."
Run = Annotated[list[str], typer.Argument(metavar="[DAG] RUN", help=_WHICH)]
RunAndTask = Annotated[list[str], typer.Argument(metavar="[DAG] RUN [TASK]", help=_WHICH)]
Follow = Annotated[
    bool,
    typer.Option("--follow", "-f", help="Wait. Exits 0 on success, 2 on failure, 3 on time-out."),
]
Timeout = Annotated[
    float | None, typer.Option(min=0, metavar="SECONDS", help="Follow for no longer than this.")
]


@_group.command(epilog="""Example: dexaflow runs trigger sales --conf '{"region": "north"}' -f""")
def trigger(
    dag_id: DagId,
    conf: Annotated[str | None, typer.Option(metavar="JSON", help="The run's params.")] = None,
    logical_date: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="In UTC unless it has an offset, or `now`. Without one there is no `{{ ds }}`.",
        ),
    ] = None,
    run_id: Annotated[str | None, typer.Option(metavar="ID")] = None,
    follow: Follow = False,
    timeout: Timeout = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Start a run, and print its id."""
    date = parse_moment("--logical-date", logical_date, "UTC") if logical_date else None
    body = {"conf": parse_conf(conf), "logical_date": date, "dag_run_id": run_id}
    client = connect(target)
    made = client.post(RUNS, dag_id, body=body)
    if output is Output.TEXT:
        print(printable(made["dag_run_id"]), flush=True)
    _conclude(RemoteRun(client, dag_id, made["dag_run_id"]), follow, timeout, output)


@_group.command("list", epilog="Example: dexaflow runs list sales --state failed")
def list_runs(
    dag_id: SomeDagId = None,
    state: RunState | None = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=1)] = 25,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List the latest runs, of one Dag or of all."""
    asked = {"state": state, "order_by": "-run_after"}
    found = list(connect(target).each("dag_runs", RUNS, dag_id or "~", limit=limit, **asked))
    rows = ((it["dag_id"], it["dag_run_id"], it["state"], *_timing(it)) for it in found)
    print_listing(output, found, ("Dag", "Run", "State", "Started (UTC)", "Took"), rows)


@_group.command(epilog="Example: dexaflow runs status sales")
def status(
    words: Run,
    follow: Follow = False,
    timeout: Timeout = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show a run, and each of its task instances."""
    run = _find_run(target, words)
    code = following.follow(*run, timeout) if follow or timeout is not None else 0
    record, instances = run.send("GET"), list(run.instances())
    if output is Output.JSON:
        print_json(record | {"task_instances": instances})
    else:
        print(printable(f"{run.dag_id} {run.run_id}: {record['state']}\n"))
        rows = ((instance_name(i), i["state"], i["try_number"], *_timing(i)) for i in instances)
        print_table(("Task", "State", "Tries", "Started (UTC)", "Took"), rows)
    raise typer.Exit(code)


@_group.command(epilog="Example: dexaflow runs logs sales extract --follow")
def logs(
    words: RunAndTask,
    try_number: Annotated[
        int | None, typer.Option("--try", min=1, show_default="the latest")
    ] = None,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="The SDK's talk too.")] = False,
    follow: Follow = False,
    timeout: Timeout = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Print the logs of a run's tasks and callbacks, or of one task.

    With json, each line is an object.
    """
    run, task_id = _find_run_and_task(target, words)
    opened: dict[str, RemoteLog] = {}

    def print_new(is_last: bool) -> None:
        for instance in run.instances(task_id=task_id):
            if not instance["start_date"] and not try_number:
                continue
            if instance["try_number"] < (try_number or 0):
                continue
            log = opened.setdefault(instance["id"], RemoteLog(run, instance, try_number))
            for line in () if log.is_complete else log.read():
                place = {key: instance[key] for key in ("task_id", "map_index")}
                _print_line(instance_name(instance), line | place, verbose, output)
        for callback, line in run.callback_lines(task_id) if is_last and not try_number else ():
            name = f"{callback['task_id'] or run.dag_id} ({callback['kind']} callback)"
            place = {"task_id": callback["task_id"], "callback": callback["kind"]}
            _print_line(name, line | place, verbose, output)

    if follow or timeout is not None:
        raise typer.Exit(following.wait_for(run, print_new, timeout))
    print_new(True)
    if not opened:
        notify("No such try has started.")


@_group.command(epilog="Example: dexaflow runs why sales load")
def why(words: RunAndTask, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Say what each unfinished task waits for, and what failed first."""
    run, task_id = _find_run_and_task(target, words)
    state = run.send("GET")["state"]
    waits = run.send("GET", "/waits", task_id=task_id)["waits"]
    failure = following.first_failure(run, task_id) or following.first_failure(run)
    if output is Output.JSON:
        names = {"dag_id": run.dag_id, "dag_run_id": run.run_id}
        print_json(names | {"state": state, "waits": waits, "first_failure": failure})
        return
    lines = [f"{run.dag_id} {run.run_id}: {state}"]
    lines += [f"{instance_name(wait)}: {wait['reason']}" for wait in waits]
    if failure:
        lines.append(following.failure_text(failure))
    elif state == RunState.FAILED:
        lines.append("No task failed. The run was marked failed, timed out, or could not go on.")
    elif not waits:
        lines.append("Nothing is waiting.")
    print(printable("\n".join(lines)))


@_group.command(epilog="Example: dexaflow runs cancel sales")
def cancel(words: Run, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Stop a run's tasks, and mark it failed. Its teardowns still run."""
    run = _find_run(target, words)
    if (state := RunState(run.send("GET")["state"])).finished:
        raise ConflictError(f"Run {run.run_id!r} of {run.dag_id} has already ended as {state}.")
    record = run.send("PATCH", body={"state": RunState.FAILED})
    print_result(output, record, f"✓ Cancelled {run.dag_id} {run.run_id}")


@_group.command(epilog="Example: dexaflow runs clear sales --only-failed --follow")
def clear(
    words: Run,
    only_failed: OnlyFailed = False,
    latest_version: LatestVersion = None,
    follow: Follow = False,
    timeout: Timeout = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run a run's tasks again."""
    run = _find_run(target, words)
    body = {"dry_run": False, "only_failed": only_failed, "run_on_latest_version": latest_version}
    run.send("POST", "/clear", body=body)
    if output is Output.TEXT:
        print(printable(f"✓ Cleared {run.dag_id} {run.run_id}"), flush=True)
    _conclude(run, follow, timeout, output)


def _conclude(run: RemoteRun, follow: bool, timeout: float | None, output: Output) -> None:
    code = following.follow(*run, timeout) if follow or timeout is not None else 0
    if output is Output.JSON:
        print_json(run.send("GET"))
    raise typer.Exit(code)


def _find_run(target: str | None, words: Sequence[str]) -> RemoteRun:
    run, rest = find_run(connect(target), words)
    if rest:
        raise NotFoundError(f"Dag {run.dag_id!r} has no run {rest[0]!r}.")
    return run


def _find_run_and_task(target: str | None, words: Sequence[str]) -> tuple[RemoteRun, str | None]:
    run, rest = find_run(connect(target), words)
    if rest and not any(run.instances(task_id=rest[0], limit=1)):
        raise NotFoundError(f"{rest[0]!r} is no run of {run.dag_id}, and no task of {run.run_id}.")
    if len(rest) > 1:
        raise UserError(f"Name only one task, and leave out {rest[1]!r}.")
    return run, next(iter(rest), None)


def _print_line(name: str, stored: Json, verbose: bool, output: Output) -> None:
    line = following.log_line(stored)
    if line.is_chatter and not verbose:
        return
    if output is Output.JSON:
        print_json(stored)
    else:
        print(printable("\n".join(f"{name} | {it}" for it in describe(line).split("\n"))))


def _timing(record: Json) -> tuple[str, str]:
    took = "" if record["duration"] is None else f"{record['duration']:.3f} s"
    return (record["start_date"] or "")[:19].replace("T", " "), took
