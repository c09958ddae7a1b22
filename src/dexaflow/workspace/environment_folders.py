"""The folders of environments, which processes build, use and remove side by side."""

import asyncio
import os
import shutil
import weakref
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from dexaflow.model.disk import try_lock
from dexaflow.workspace.home import is_long_unused

# Written last. A folder without it is what an interrupted build left behind.
# Each user of the environment has a shared lock on it, and its time is that of the last use.
READY = "dexaflow-ready"
_LOCK_RETRY_SECONDS = 0.1


def hold(folder: Path, user: object) -> bool:
    """Whether it is ready. If so, nobody removes it for as long as `user` exists."""
    try:
        mark = os.open(folder / READY, os.O_RDONLY)
    except OSError:
        return False
    is_locked = try_lock(mark, shared=True)
    # The interpreter is a link, which breaks when the Python behind it is removed.
    if not (is_locked and (folder / READY).exists() and (folder / "bin" / "python").exists()):
        os.close(mark)
        return False
    _note_use(mark)
    weakref.finalize(user, _let_go, mark)
    return True


@asynccontextmanager
async def building(folder: Path, on_progress: Callable[[str], None]) -> AsyncIterator[int]:
    """Gives its lock. Tries again and again, since a blocking wait could not be cancelled."""
    folder.parent.mkdir(exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        if not try_lock(lock.fileno()):
            on_progress("Waiting for another build of the same environment")
            while not try_lock(lock.fileno()):
                await asyncio.sleep(_LOCK_RETRY_SECONDS)
        yield lock.fileno()


def remove_unused(parent: Path) -> None:
    for folder in filter(Path.is_dir, parent.iterdir()):
        with suppress(OSError), folder.with_suffix(".lock").open("w") as lock:
            if try_lock(lock.fileno()) and _withdraw(folder / READY):
                shutil.rmtree(folder)


def _withdraw(ready: Path) -> bool:
    """Makes the environment unready, unless it is in use or lately was."""
    if not ready.exists():
        return True
    with ready.open() as mark:
        if not try_lock(mark.fileno()):
            _note_use(mark.fileno())  # its user may be killed, and never let go
        elif is_long_unused(ready):
            ready.unlink()
    return not ready.exists()


def _let_go(mark: int) -> None:
    _note_use(mark)
    os.close(mark)


def _note_use(mark: int) -> None:
    with suppress(OSError):  # nothing is removed from a home that cannot be written to
        os.utime(mark)
