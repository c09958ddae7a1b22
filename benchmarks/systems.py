"""The two systems, each started afresh on a folder of Dags."""

import compileall
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import dexaflow
from scripts.oracle.environment import airflow_environment
from scripts.oracle.processes import running_services
from scripts.oracle.rest import Login, RestDriver
from scripts.oracle.server import inherited_environ, running_airflow
from tests.support.ports import free_port


@dataclass(frozen=True)
class Server:
    api: RestDriver
    dags: Path
    pids: list[int]
    """The roots of all its processes, its database's among them."""
    launched_at: float
    """When its first command began, by `time.monotonic`."""


@dataclass(frozen=True)
class Interpreter:
    """A Python in which `dag.test()` works."""

    python: Path
    environ: Mapping[str, str]
    dags: Path


class System(Protocol):
    def serve(self, dags: Path, scratch: Path) -> AbstractContextManager[Server]: ...

    def interpreter(self, dags: Path, scratch: Path) -> Interpreter: ...


class Airflow:
    """LocalExecutor on PostgreSQL, tuned as far as two settings can take it."""

    @contextmanager
    def serve(self, dags: Path, scratch: Path) -> Iterator[Server]:
        settings = {
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.05",
            "AIRFLOW__CORE__PARALLELISM": "8",
            "AIRFLOW__CORE__MAX_MAP_LENGTH": "100000",  # Only so that the widest maps are allowed.
        }
        with running_airflow(dags, settings, durable=True) as airflow:
            yield Server(airflow.api, dags, airflow.pids, airflow.launched_at)

    def interpreter(self, dags: Path, scratch: Path) -> Interpreter:
        programs = airflow_environment() / "bin"
        environ = inherited_environ() | {
            "AIRFLOW_HOME": str(scratch / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        }
        migrate = [programs / "airflow", "db", "migrate"]
        subprocess.run(migrate, env=environ, capture_output=True, check=True)
        return Interpreter(programs / "python", environ, dags)


class Dexaflow:
    """Lite, with its defaults."""

    @contextmanager
    def serve(self, dags: Path, scratch: Path) -> Iterator[Server]:
        port = free_port()
        login = Login(f"http://127.0.0.1:{port}", "admin@dexaflow.local", secrets.token_urlsafe())
        environ = self._prepare(scratch) | {"DEXAFLOW_ADMIN_PASSWORD": login.password}
        lite = [Path(sys.executable).with_name("dexaflow"), "lite", dags, "--port", str(port)]
        launched_at = time.monotonic()
        with running_services({"lite": lite}, environ=environ, folder=scratch) as services:
            api = RestDriver(login, services)
            api.log_in()
            yield Server(api, dags, [service.process.pid for service in services], launched_at)

    def interpreter(self, dags: Path, scratch: Path) -> Interpreter:
        return Interpreter(Path(sys.executable), self._prepare(scratch), dags)

    def _prepare(self, scratch: Path) -> dict[str, str]:
        # uv compiled the dependencies of both systems, but not the source that we run in place.
        compileall.compile_dir(Path(dexaflow.__file__).parent, quiet=1)
        return inherited_environ() | {"DEXAFLOW_HOME": str(scratch / "home")}


SYSTEMS: dict[str, System] = {"dexaflow": Dexaflow(), "airflow": Airflow()}
