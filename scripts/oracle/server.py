"""A whole, throw-away Airflow on loopback: PostgreSQL, LocalExecutor and the four services."""

import json
import os
import secrets
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scripts.oracle.environment import airflow_environment
from scripts.oracle.processes import running_services
from scripts.oracle.rest import Login, RestDriver
from tests.support.ports import free_port
from tests.support.postgres import throwaway_postgres

SERVICES = {
    "api-server": [],
    "scheduler": ["--skip-serve-logs"],
    "dag-processor": [],
    "triggerer": ["--skip-serve-logs"],
}


@dataclass(frozen=True)
class Airflow:
    api: RestDriver
    home: Path
    database_url: str
    pids: list[int]
    """The roots of all its processes, PostgreSQL's among them."""
    launched_at: float
    """When its first command, the migration, began, by `time.monotonic`."""
    environ: Mapping[str, str]
    """With this, the `airflow` command acts on it."""


def inherited_environ() -> dict[str, str]:
    """The caller's environment, less whatever would configure or reach into a server."""
    ours = ("AIRFLOW", "DEXAFLOW", "PYTHON", "VIRTUAL_ENV")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


@contextmanager
def running_airflow(
    dags: Path, environ: Mapping[str, str], *, durable: bool = False, parse_first: bool = False
) -> Iterator[Airflow]:
    """Airflow on the folder `dags`, logged in to. `environ` adds settings and variables.

    With `parse_first`, every Dag and import error is there by the time that this yields.
    """
    programs = airflow_environment() / "bin"
    port = free_port()
    login = Login(f"http://127.0.0.1:{port}", "admin", secrets.token_urlsafe(12))
    with (
        tempfile.TemporaryDirectory(prefix="airflow-") as folder,
        throwaway_postgres(durable=durable) as postgres,
    ):
        home = Path(folder)
        passwords = home / "passwords.json"
        passwords.write_text(json.dumps({login.username: login.password}))
        database_url = postgres.create_database("airflow")
        environ = {
            **inherited_environ(),
            "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": folder,
            "AIRFLOW__API__HOST": "127.0.0.1",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": login.url,
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__EXECUTOR": "LocalExecutor",
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": database_url.replace("://", "+psycopg2://"),
            # With the default 5 s, a busy machine fails tasks before they begin.
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": "120",
            **environ,
        }
        airflow = programs / "airflow"
        launched_at = time.monotonic()
        _run([airflow, "db", "migrate"], environ)
        if parse_first:
            _run([airflow, "dag-processor", "--num-runs=1"], environ)
        commands = {name: [airflow, name, *options] for name, options in SERVICES.items()}
        with running_services(commands, environ=environ, folder=home) as services:
            api = RestDriver(login, services)
            api.log_in()
            pids = [postgres.pid, *(service.process.pid for service in services)]
            yield Airflow(api, home, database_url, pids, launched_at, environ)


def _run(command: Sequence[str | Path], environ: Mapping[str, str]) -> None:
    result = subprocess.run(command, env=environ, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"`airflow {command[1]}` failed:\n{result.stdout}{result.stderr}")
