"""A throw-away PostgreSQL server, started from the machine's own binaries.

with throwaway_postgres() as server:
    url = server.create_database()
"""

import os
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
from psycopg import sql

from tests.support.ports import free_port

# PostgreSQL refuses to run as root, and every Unix has this account.
UNPRIVILEGED_USER = "nobody"


class PostgresMissingError(RuntimeError):
    """The machine has no PostgreSQL server."""


def find_binaries() -> Path:
    """The folder of `initdb` and `pg_ctl`, which Debian keeps off the PATH."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    if installed := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return installed[-1].parent
    raise PostgresMissingError(
        "PostgreSQL's initdb is not on the PATH. "
        "Install the server: `apt-get install postgresql` or `brew install postgresql`."
    )


@dataclass(frozen=True)
class Postgres:
    """One server on loopback. Its data outlives `stop` and `restart`."""

    folder: Path
    port: int = field(default_factory=free_port)
    password: str = field(default_factory=secrets.token_hex)

    def url(self, database: str = "postgres") -> str:
        return f"postgresql://postgres:{self.password}@127.0.0.1:{self.port}/{database}"

    def create_database(self, name: str | None = None) -> str:
        """Make an empty database and return its URL."""
        name = name or f"test_{secrets.token_hex(6)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self.url(name)

    def initialise(self, *, durable: bool) -> None:
        password_file = self.folder / "password"
        password_file.write_text(self.password)
        if _is_root():
            for path in (self.folder, password_file):
                shutil.chown(path, UNPRIVILEGED_USER)
        self._run(
            "initdb",
            *("--username=postgres", f"--pwfile={password_file}", "--auth=scram-sha-256"),
            *("--encoding=UTF8", "--no-locale", "--no-sync"),
        )
        with (self._data / "postgresql.conf").open("a") as settings:
            settings.write(
                f"listen_addresses = '127.0.0.1'\nport = {self.port}\n"
                f"unix_socket_directories = ''\nfsync = {'on' if durable else 'off'}\n"
            )

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", f"--log={self.folder / 'server.log'}")

    def stop(self) -> None:
        """Stop as a crash would: connections break, and the next start replays the log."""
        if (self._data / "postmaster.pid").exists():
            self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self) -> None:
        self.stop()
        self.start()

    @property
    def pid(self) -> int:
        return int((self._data / "postmaster.pid").read_text().splitlines()[0])

    @property
    def _data(self) -> Path:
        return self.folder / "data"

    def _run(self, program: str, *arguments: str) -> None:
        result = subprocess.run(
            [find_binaries() / program, f"--pgdata={self._data}", *arguments],
            user=UNPRIVILEGED_USER if _is_root() else None,
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise RuntimeError(f"{program} {' '.join(arguments)} failed:\n{result.stderr}")


def _is_root() -> bool:
    return os.geteuid() == 0


@contextmanager
def throwaway_postgres(*, durable: bool = False) -> Iterator[Postgres]:
    """A running server, removed on exit. Only a `durable` one waits for the disk on commit."""
    # Not under pytest's tmp_path, which the unprivileged user could not enter.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(Path(folder))
        server.initialise(durable=durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()
