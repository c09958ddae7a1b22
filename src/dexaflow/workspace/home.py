"""Where local state lives."""

import fcntl
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from dexaflow.model.errors import UserError

_KEPT_RECORDS = 100
_UNUSED_SECONDS = 30 * 24 * 3600


def home_path() -> Path:
    return Path(os.environ.get("DEXAFLOW_HOME") or "~/.dexaflow").expanduser().resolve()


def dexaflow_home() -> Path:
    """DEXAFLOW_HOME, made on first use for its owner alone."""
    return _private(home_path())


def state_folder(workspace_root: Path) -> Path:
    """The folder of one workspace's state, the same by whichever link the workspace is reached."""
    root = workspace_root.resolve()
    key = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    return _private(_private(dexaflow_home() / "workspaces") / f"{root.name[:40]}-{key}")


def is_long_unused(file: Path) -> bool:
    """For what can be made again, and is touched whenever it is used."""
    return time.time() - file.stat().st_mtime > _UNUSED_SECONDS


@contextmanager
def new_run_record() -> Iterator[Path]:
    """A folder for one `dexaflow run`. The oldest records that are not in use make way for it."""
    records = dexaflow_home() / "runs"
    records.mkdir(exist_ok=True)
    started = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}-"
    folder = Path(tempfile.mkdtemp(prefix=started, dir=records))
    with _locked(folder):
        for old in sorted(records.iterdir())[:-_KEPT_RECORDS]:
            with suppress(OSError), _locked(old):
                shutil.rmtree(old)
        yield folder


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _private(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot keep state in {folder}: {error.strerror}. "
            "Set DEXAFLOW_HOME to a folder that you can write to."
        ) from None
    return folder
