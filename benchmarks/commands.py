"""The commands, each from its start to its exit, beside Airflow's where that has the same one.

A list is gone through twice. `{n}` is the round, and `{run}` a run that has ended.
A figure's samples are in that order.
"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

from benchmarks.figures import Figure
from benchmarks.systems import Server
from benchmarks.workloads import wait_until_ended

_DAY = "--from-date 2025-01-0{n} --to-date 2025-01-0{n}T23:00:00"
_PASSWORD = "a password for the benchmark"


@dataclass(frozen=True)
class Command:
    name: str
    arguments: str = ""
    airflow: str = ""
    """All of Airflow's arguments."""
    input: str = ""


def _same(name: str, arguments: str = "") -> Command:
    return Command(name, arguments, f"{name} {arguments}")


WRITING = (
    _same("--help"),
    Command("--version", airflow="version"),
    Command("workspace init", "../../workspace_{n}"),
    Command("workspace schema"),
    Command("validate"),
    Command("validate --parse"),
    Command("run", "etl.py", "dags test etl"),
    Command("test"),
    _same("tasks test", "etl extract"),
    Command("tasks render", "etl extract", "tasks render etl extract {run}"),
    Command("compile", "project --file ../../bundle_{n}"),
    Command("doctor", airflow="info"),
)
OPERATING = (
    _same("dags list"),
    Command("dags show", "etl", "tasks list etl"),
    Command("dags next-runs", "report", "dags next-execution report"),
    _same("dags pause", "etl"),
    Command("runs trigger", "etl --run-id held_{n}", "dags trigger etl --run-id held_{n}"),
    Command("runs why", "held_{n}"),
    Command("runs cancel", "held_{n}"),
    _same("dags unpause", "etl"),
    Command("runs list", "etl", "dags list-runs etl"),
    Command("runs status", "{run}", "tasks states-for-dag-run etl {run}"),
    Command("runs logs", "{run}"),
    Command("tasks mark", "etl load failed --run {run}"),
    Command("tasks clear", "etl load --run {run}"),
    Command("runs clear", "{run}", "dags clear etl --run-id {run} --yes"),
    Command(
        "backfill create", f"report {_DAY} --no-wait", f"backfill create --dag-id report {_DAY}"
    ),
    Command("backfill pause", "{n}"),
    Command("backfill list"),
    Command("backfill resume", "{n}"),
    Command("backfill cancel", "{n}"),
    Command("pools set", "pool_{n} 4", "pools set pool_{n} 4 benchmark"),
    _same("pools get", "pool_{n}"),
    _same("pools list"),
    _same("pools delete", "pool_{n}"),
    _same("variables set", "region north"),
    _same("variables get", "region"),
    _same("variables list"),
    _same("variables export", "../../variables_{n}.json"),
    _same("variables delete", "region"),
    _same("variables import", "../../variables_{n}.json"),
    Command("connections set", "db_{n} sqlite://", "connections add db_{n} --conn-uri sqlite://"),
    _same("connections get", "db_{n}"),
    _same("connections list"),
    _same("connections export", "../../connections_{n}.json"),
    _same("connections delete", "db_{n}"),
    _same("connections import", "../../connections_{n}.json"),
    Command(
        "db clean",
        "--before 2020-01-01 --yes",
        "db clean --clean-before-timestamp 2020-01-01 --yes",
    ),
    Command("lite backup", "../../backup_{n}"),
    Command("new", "spare_{n}"),
    Command("ci init", "github --force"),
    _same("dags delete", "unwanted_{n} --yes"),
)
ON_A_SERVER = (
    _same("db migrate"),
    Command("target add", "other_{n} {url}"),
    Command("target list"),
    Command("target use", "other_{n}"),
    Command("target remove", "other_{n}"),
    Command("auth create-user", "user_{n} --password-stdin", input=_PASSWORD),
    Command("auth update-user", "user_{n} --role admin"),
    Command("auth users"),
    Command("db reset-password", "user_{n}"),
    Command("auth delete-user", "user_{n}"),
    Command("auth create-token", "token_{n}"),
    Command("auth tokens"),
    Command("status"),
    Command("deploy --plan"),
    Command("admin health"),
    Command("admin drain"),
    Command("admin resume"),
    Command("auth logout"),
    Command("auth login", input="{password}"),
)


def on_lite(server: Server, repeats: int) -> Iterator[Figure]:
    return _timed(server, [*WRITING, *OPERATING], repeats)


def on_a_server(server: Server, repeats: int) -> Iterator[Figure]:
    return _timed(server, ON_A_SERVER, repeats)


def on_airflow(server: Server, repeats: int) -> Iterator[Figure]:
    theirs = [command for command in (*WRITING, *OPERATING, *ON_A_SERVER) if command.airflow]
    return _timed(server, theirs, repeats, on_airflow=True)


def _timed(
    server: Server, commands: Sequence[Command], repeats: int, on_airflow: bool = False
) -> Iterator[Figure]:
    """One that fails costs only its own figure."""
    samples: dict[str, list[float]] = {}
    failures = []
    login, run = server.api.login, wait_until_ended(server.api, server.api.trigger("etl"))
    try:
        for number, command in product((1, 2)[:repeats], commands):
            values = {"n": number, "run": run.run_id, "url": login.url, "password": login.password}
            line = command.airflow if on_airflow else f"{command.name} {command.arguments}"
            arguments = shlex.split(line.format_map(values))
            try:
                seconds = server.command(*arguments, input=command.input.format_map(values))
            except RuntimeError as failure:
                failures.append(str(failure))
            else:
                samples.setdefault(command.name, []).append(seconds)
    finally:
        yield from (Figure(f"`{name}`", "s", seconds) for name, seconds in samples.items())
    if failures:
        raise RuntimeError("\n".join(failures))
