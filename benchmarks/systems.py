"""The systems, each started afresh on a folder of Dags."""

import compileall
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import dexaflow
from scripts.oracle.environment import airflow_environment
from scripts.oracle.processes import running_services
from scripts.oracle.rest import Login, RestDriver
from scripts.oracle.server import inherited_environ, running_airflow
from tests.support.ports import free_port
from tests.support.postgres import throwaway_postgres

DEXAFLOW = Path(sys.executable).with_name("dexaflow")
ADMIN = "admin@dexaflow.local"


@dataclass(frozen=True)
class Server:
    api: RestDriver
    dags: Path
    pids: list[int]
    """The roots of all its processes, its database's among them."""
    launched_at: float
    """When its first command began, by `time.monotonic`."""


@dataclass(frozen=True)
class Cluster:
    replicas: list[Server]
    environ: Mapping[str, str]
    dags: Path

    def command(self, *arguments: str, input: str = "") -> None:
        done = subprocess.run(
            [DEXAFLOW, *arguments],
            cwd=self.dags,
            env=self.environ,
            input=input,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            raise RuntimeError(f"`dexaflow {' '.join(arguments)}` failed:\n{done.stderr}")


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
        login = Login(f"http://127.0.0.1:{port}", ADMIN, secrets.token_urlsafe())
        environ = self._prepare(scratch) | {"DEXAFLOW_ADMIN_PASSWORD": login.password}
        lite = [DEXAFLOW, "lite", dags, "--port", str(port)]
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


class DexaflowServer(Dexaflow):
    """`dexaflow server` on PostgreSQL, with the Dags deployed to it."""

    @contextmanager
    def serve(self, dags: Path, scratch: Path) -> Iterator[Server]:
        with self.cluster(dags, scratch, replicas=1) as cluster:
            yield cluster.replicas[0]

    @contextmanager
    def cluster(self, dags: Path, scratch: Path, replicas: int) -> Iterator[Cluster]:
        """The first replica leads."""
        password = secrets.token_urlsafe()
        with throwaway_postgres(durable=True) as postgres, ExitStack() as stack:
            ports = [free_port() for _ in range(replicas)]
            environ = self._prepare(scratch) | {
                "DEXAFLOW_DATABASE_URL": postgres.create_database(),
                "DEXAFLOW_SECRET_KEY": secrets.token_urlsafe(),
                "DEXAFLOW_ADMIN_PASSWORD": password,
                "DEXAFLOW_TARGET": f"http://127.0.0.1:{ports[0]}",
            }
            cluster = Cluster([], environ, dags)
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
                cluster.replicas.append(Server(api, dags, pids, launched_at))
                if port == ports[0]:
                    cluster.command("auth", "login", input=password)
                    cluster.command("deploy", "--all")
            yield cluster


SYSTEMS: dict[str, System] = {
    "dexaflow": Dexaflow(),
    "server": DexaflowServer(),
    "airflow": Airflow(),
}
