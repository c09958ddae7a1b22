"""Changing files that other processes may be using."""

import errno
import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Gives a draft to write, which then takes the file's place.

    No reader sees half of it, and a full disk or a crash leaves the old file as it was.
    It keeps the old file's permissions, unless it is private.
    """
    if file.exists() and not file.is_file():
        raise OSError(errno.EINVAL, "It is not a regular file", str(file))
    file = file.resolve()
    draft = file.with_name(f".{os.urandom(4).hex()}.tmp")
    draft.touch(0o600 if is_private else 0o666, exist_ok=False)
    try:
        if file.exists() and not is_private:
            shutil.copymode(file, draft)
        yield draft
        sync(draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Waits until a file's content, or the names in a folder, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    """Whether it was free. It is held until the file is closed."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
