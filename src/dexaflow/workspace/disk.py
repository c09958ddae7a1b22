"""Changing files that other processes may be using."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path, mode: int = 0o666) -> Iterator[Path]:
    """Gives a draft to write, which then takes the file's place. `mode` is for a new file.

    No reader sees half of it, and a full disk or a crash leaves the old file as it was.
    """
    file = file.resolve()
    draft = file.with_name(f".{os.urandom(4).hex()}.tmp")
    draft.touch(mode, exist_ok=False)
    try:
        if file.exists():
            shutil.copymode(file, draft)
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Whether it was free. It is held until the file is closed."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
