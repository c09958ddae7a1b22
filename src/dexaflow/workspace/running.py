"""Whether Lite is running on a workspace, and where.

Lite holds a lock on a file that has its address in it. The system frees the lock however Lite
ends, so a file that a crash left behind misleads nobody.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json

from dexaflow.model.disk import try_lock
from dexaflow.model.errors import ConflictError
from dexaflow.workspace.home import state_folder

_FILE = "lite.json"
# Whoever looks for Lite holds the lock for an instant.
_TRIES = 10
_PAUSE_SECONDS = 0.02


class RunningLite(Struct, frozen=True):
    url: str
    pid: int
    token: str
    """Acts as the admin. Whoever can read it can read the store, too."""


def running_lite(workspace_root: Path) -> RunningLite | None:
    with suppress(FileNotFoundError, DecodeError), _file(workspace_root).open("rb") as file:
        if not try_lock(file.fileno(), shared=True):
            return json.decode(file.read(), type=RunningLite)
    return None


@contextmanager
def sole_use(workspace_root: Path) -> Iterator[Callable[[RunningLite], None]]:
    """Keeps any other Lite off the workspace's state. Gives a way to publish the address."""
    with _file(workspace_root).open("ab", buffering=0) as file:
        for _ in range(_TRIES):
            if try_lock(file.fileno()):
                break
            time.sleep(_PAUSE_SECONDS)
        else:
            raise _in_use(workspace_root)

        def publish(lite: RunningLite) -> None:
            file.write(json.encode(lite))

        os.fchmod(file.fileno(), 0o600)
        file.truncate(0)
        try:
            yield publish
        finally:
            file.truncate(0)


def _in_use(workspace_root: Path) -> ConflictError:
    if lite := running_lite(workspace_root):
        return ConflictError(
            f"Lite is already running on {workspace_root}, at {lite.url}. Use that one, "
            f"or stop it first: press Ctrl-C in its terminal, or run `kill {lite.pid}`."
        )
    return ConflictError(f"Another command is using the state of {workspace_root}. Try again.")


def _file(workspace_root: Path) -> Path:
    return state_folder(workspace_root) / _FILE
