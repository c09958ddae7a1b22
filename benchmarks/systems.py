"""Dexaflow and Airflow, each started afresh on a folder of Dags."""

import compileall
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import dexaflow
from benchmarks.workloads import Outcome, Workload, run_dag
from scripts.oracle.environment import airflow_environment
from scripts.oracle.processes import running_services
from scripts.oracle.rest import Login, RestDriver
from scripts.oracle.server import inherited_environ, running_airflow
from tests.support.ports import free_port
from tests.support.postgres import throwaway_postgres

DEXAFLOW = Path(sys.executable).with_name("dexaflow")
ADMIN = "admin@dexaflow.local"


@dataclass(frozen=True)
class Program:
    """A command, as someone would call it in a terminal that is set up for one system."""

    path: Path
    environ: Mapping[str, str]
    folder: Path

    def __call__(self, *arguments: str, input: str = "") -> float:
        """Returns the seconds that it took."""
        start = time.monotonic()
        done = subprocess.run(
            [self.path, *arguments],
            cwd=self.folder,
            env=self.environ,
            input=input,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            line = " ".join([self.path.name, *arguments])
            raise RuntimeError(f"`{line}` failed:\n{done.stdout}{done.stderr}")
        return time.monotonic() - start


@dataclass
class Server:
    api: RestDriver
    dags: Path
    pids: list[int]
    """The roots of all its processes, its database's among them."""
    launched_at: float
    """When its first command began, by `time.monotonic`."""
    command: Program
    start_seconds: float = 0
    is_warm: bool = False

    def run(self, workload: Workload) -> list[Outcome]:
        return run_dag(self.api, workload)


@dataclass(frozen=True)
class Cluster:
    replicas: list[Server]
    command: Program
    dags: Path


class System(Protocol):
    def prepare(self) -> str:
        """Install whatever it lacks. Returns its name and version."""

    def serve(
        self, dags: Path, scratch: Path, **environ: str
    ) -> AbstractContextManager[Server]: ...

    def python(self, dags: Path, scratch: Path) -> Program:
        """One in which `dag.test()` works."""


@dataclass(frozen=True)
class Airflow:
    """LocalExecutor on PostgreSQL."""

    settings: Mapping[str, str]

    def prepare(self) -> str:
        airflow_environment()
        return f"Airflow {version('apache-airflow')}"

    @contextmanager
    def serve(self, dags: Path, scratch: Path, **environ: str) -> Iterator[Server]:
        with running_airflow(dags, environ | dict(self.settings), durable=True) as airflow:
            command = Program(airflow_environment() / "bin" / "airflow", airflow.environ, dags)
            yield Server(airflow.api, dags, airflow.pids, airflow.launched_at, command)

    def python(self, dags: Path, scratch: Path) -> Program:
        environ = inherited_environ() | {
            "AIRFLOW_HOME": str(scratch / "airflow"),
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
        }
        python = Program(airflow_environment() / "bin" / "python", environ, dags)
        replace(python, path=python.path.with_name("airflow"))("db", "migrate")
        return python


@dataclass(frozen=True)
class Dexaflow:
    """Lite, with its defaults."""

    project_file: str = ""

    def prepare(self) -> str:
        # uv compiled the dependencies of every system, but not the source that we run in place.
        compileall.compile_dir(Path(dexaflow.__file__).parent, quiet=1)
        return f"Dexaflow {version('dexaflow-py')}"

    @contextmanager
    def serve(self, dags: Path, scratch: Path, **environ: str) -> Iterator[Server]:
        if self.project_file:
            (dags.parent / "dexaflow.yaml").write_text(self.project_file)
        port = free_port()
        login = Login(f"http://127.0.0.1:{port}", ADMIN, secrets.token_urlsafe())
        environ |= self._environ(scratch) | {"DEXAFLOW_ADMIN_PASSWORD": login.password}
        lite = [DEXAFLOW, "lite", dags, "--port", str(port)]
        launched_at = time.monotonic()
        with running_services({"lite": lite}, environ=environ, folder=scratch) as services:
            api = RestDriver(login, services)
            api.log_in()
            pids = [service.process.pid for service in services]
            yield Server(api, dags, pids, launched_at, Program(DEXAFLOW, environ, dags))

    def python(self, dags: Path, scratch: Path) -> Program:
        return Program(Path(sys.executable), self._environ(scratch), dags)

    def _environ(self, scratch: Path) -> dict[str, str]:
        return inherited_environ() | {"DEXAFLOW_HOME": str(scratch / "home")}


class DexaflowServer(Dexaflow):
    """`dexaflow server` on PostgreSQL, with the Dags deployed to it."""

    @contextmanager
    def serve(self, dags: Path, scratch: Path, **environ: str) -> Iterator[Server]:
        with self.cluster(dags, scratch, replicas=1, **environ) as cluster:
            yield cluster.replicas[0]

    @contextmanager
    def cluster(
        self, dags: Path, scratch: Path, replicas: int, **environ: str
    ) -> Iterator[Cluster]:
        """The first replica leads."""
        password = secrets.token_urlsafe()
        with throwaway_postgres(durable=True) as postgres, ExitStack() as stack:
            ports = [free_port() for _ in range(replicas)]
            environ |= self._environ(scratch) | {
                "DEXAFLOW_DATABASE_URL": postgres.create_database(),
                "DEXAFLOW_SECRET_KEY": secrets.token_urlsafe(),
                "DEXAFLOW_ADMIN_PASSWORD": password,
                "DEXAFLOW_TARGET": f"http://127.0.0.1:{ports[0]}",
            }
            cluster = Cluster([], Program(DEXAFLOW, environ, dags), dags)
            launched_at = time.monotonic()
            cluster.command("db", "migrate")
            for port in ports:
                command = {f"server-{port}": [DEXAFLOW, "server", "--port", str(port)]}
                services = stack.enter_context(
                    running_services(command, environ=environ, folder=scratch)
                )
                api = RestDriver(Login(f"http://127.0.0.1:{port}", ADMIN, password), services)
                api.log_in()
                pids = [services[0].process.pid, postgres.pid]
                cluster.replicas.append(Server(api, dags, pids, launched_at, cluster.command))
                if port == ports[0]:
                    cluster.command("auth", "login", input=password)
                    cluster.command("deploy", "--all")
            yield cluster
