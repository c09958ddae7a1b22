"""Long-running commands that end, with all their children, when their block does."""

import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil

T = TypeVar("T")

GRACE_SECONDS = 10


@dataclass(frozen=True)
class Service:
    process: subprocess.Popen[bytes]
    log: Path

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise RuntimeError(f"{self.log.stem} exited with status {self.process.returncode}.")

    def last_lines(self) -> str:
        lines = self.log.read_text(errors="replace").splitlines()[-20:]
        return "\n".join([f"--- The end of {self.log.name}", *lines])


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    services: Sequence[Service],
    every: float = 0.25,
    limit: float = 1800,
) -> T:
    """The first true answer of `probe`, asked `every` so many seconds while `services` live."""
    deadline = time.monotonic() + limit
    while not (answer := probe()):
        for service in services:
            service.check_alive()
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {limit:g} s for {what}.")
        time.sleep(every)
    return answer


def process_tree(pid: int) -> list[psutil.Process]:
    """A process and its descendants, or nothing if it has gone."""
    try:
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


@contextmanager
def running_services(
    commands: Mapping[str, Sequence[str | Path]], *, environ: Mapping[str, str], folder: Path
) -> Iterator[list[Service]]:
    """Start each named command in `folder`, with its output in `folder/NAME.log`."""
    services = []
    try:
        for name, command in commands.items():
            log = folder / f"{name}.log"
            with log.open("wb") as output:
                process = subprocess.Popen(
                    command,
                    env=environ,
                    cwd=folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    process_group=0,  # Ctrl-C reaches us alone, so that shutdown has one order.
                )
            services.append(Service(process, log))
        yield services
    except Exception as error:
        # The folder is about to be removed, and the logs with it.
        for service in services:
            error.add_note(service.last_lines())
        raise
    finally:
        _stop([service.process for service in services if service.process.poll() is None])


def _stop(processes: Sequence[subprocess.Popen[bytes]]) -> None:
    # Listed first: once a parent has gone, nothing leads to its children.
    family = [member for process in processes for member in process_tree(process.pid)]
    for process in processes:
        process.terminate()
    _, survivors = psutil.wait_procs(family, timeout=GRACE_SECONDS)
    for survivor in survivors:
        with suppress(psutil.NoSuchProcess):
            survivor.kill()
    for process in processes:
        process.wait()
