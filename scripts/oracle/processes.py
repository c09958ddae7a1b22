"""Long-running commands that end, with all their children, when their block does."""

import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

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
