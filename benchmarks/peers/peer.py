"""What all peers have: an environment of their own, a durable PostgreSQL, and some services."""

import shutil
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, TypeVar
from xmlrpc.client import ServerProxy

import httpx2

from benchmarks import sizes
from benchmarks.workloads import POLL_SECONDS, Outcome, Workload
from scripts.oracle.environment import environment
from scripts.oracle.processes import Service, running_services, wait_for
from scripts.oracle.server import inherited_environ
from tests.support.ports import free_port
from tests.support.postgres import throwaway_postgres

T = TypeVar("T")

PROGRAMS = Path(__file__).parent / "programs"


@dataclass
class Site:
    """Where one peer runs. All that is started here ends with it."""

    programs: Path
    folder: Path
    database_url: str
    environ: dict[str, str]
    pids: list[int]
    stack: ExitStack
    services: list[Service] = field(default_factory=list)

    def launch(self, name: str, program: str, *arguments: str) -> None:
        command = {name: [self.programs / program, *arguments]}
        started = running_services(command, environ=self.environ, folder=self.folder)
        [service] = self.stack.enter_context(started)
        self.services.append(service)
        self.pids.append(service.process.pid)

    def wait_for(self, what: str, probe: Callable[[], T | None], every: float = POLL_SECONDS) -> T:
        return wait_for(what, probe, self.services, every)

    def wait_until_up(self, what: str, probe: Callable[[], object]) -> None:
        def answer() -> object:
            try:
                return probe()
            except (ConnectionError, httpx2.ConnectError):
                return None

        self.wait_for(what, answer, every=0.1)


@dataclass
class Running:
    run: Callable[[Workload], list[Outcome]]
    pids: list[int]
    start_seconds: float
    is_warm: bool = False


class Peer(ABC):
    name: ClassVar[str]
    packages: ClassVar[tuple[str, ...]]
    """The first names its folder of programs, whose constraints pin every version."""

    def prepare(self) -> str:
        self._environment()
        versions = dict(pin.split("==") for pin in self._pins())
        return f"{self.name} {versions[self.packages[0]]}"

    @contextmanager
    def start(self) -> Iterator[Running]:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="benchmark-")))
            shutil.copytree(PROGRAMS / self.packages[0], folder, dirs_exist_ok=True)
            for shared in (sizes.__file__, PROGRAMS / "calling.py"):
                shutil.copy(shared, folder)
            postgres = stack.enter_context(throwaway_postgres(durable=True))
            # Settings of the caller's own could turn the peer to a real server.
            own = (self.name.upper(), "OTEL")
            environ = {k: v for k, v in inherited_environ().items() if not k.startswith(own)}
            url = postgres.create_database()
            site = Site(self._environment() / "bin", folder, url, environ, [postgres.pid], stack)
            launched_at = time.monotonic()
            run = self.launch(site)
            yield Running(run, site.pids, time.monotonic() - launched_at)

    @abstractmethod
    def launch(self, site: Site) -> Callable[[Workload], list[Outcome]]:
        """Returns, once workloads can be started, a way to run them."""

    def _environment(self) -> Path:
        return environment(self.packages, self._pins())

    def _pins(self) -> list[str]:
        return (PROGRAMS / self.packages[0] / "constraints.txt").read_text().split()


def launch_caller(site: Site) -> Callable[[Workload], list[Outcome]]:
    """For workflows that are called as functions, by a program that is running already."""
    port = free_port()
    site.launch("caller", "python", "caller.py", str(port))
    caller = ServerProxy(f"http://127.0.0.1:{port}")
    site.wait_until_up("the program", caller.is_up)

    def run(workload: Workload) -> list[Outcome]:
        calls = caller.run(workload.dag_id, workload.runs)
        return [
            Outcome(datetime.fromtimestamp(end, UTC), tasks, result) for end, tasks, result in calls
        ]

    return run
