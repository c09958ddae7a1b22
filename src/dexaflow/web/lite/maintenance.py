"""What is done to Lite's state from another terminal."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from dexaflow.api import accounts
from dexaflow.model.disk import replacing
from dexaflow.model.errors import ConflictError, NotFoundError, UserError, os_errors_as
from dexaflow.scheduler.local_state import KEY_FILE, LOGS_FOLDER, STORE_FILE, WorkspaceState
from dexaflow.store import Store, StoreError
from dexaflow.workspace import find_workspace
from dexaflow.workspace.exports import keep_out_of_bundles
from dexaflow.workspace.running import sole_use

_KEPT = (STORE_FILE, KEY_FILE, LOGS_FOLDER)
# Left beside a restored store, these would be taken for its latest changes.
_JOURNALS = (f"{STORE_FILE}-wal", f"{STORE_FILE}-shm")


def reset_password(path: Path) -> str:
    """Gives the admin a new password, and returns it."""
    with closing(_used_state(path).open_store()) as store:
        return accounts.reset_password(store)


@contextmanager
def stopped_store(path: Path) -> Iterator[Store]:
    """No Lite runs on it meanwhile."""
    with sole_use(find_workspace(path).root), closing(_used_state(path).open_store()) as store:
        yield store


def back_up(path: Path, archive: Path) -> None:
    """The store as of one moment, the key to its secrets, and the logs. Lite may be running."""
    state = _used_state(path)
    if os.path.lexists(archive):
        raise ConflictError(f"{archive} exists already. Name another file, or remove it.")
    with (
        os_errors_as(f"Cannot write {archive}"),
        closing(state.open_store()) as store,
        tempfile.TemporaryDirectory(dir=archive.parent, prefix=".", suffix=".tmp") as scratch,
        replacing(archive, is_private=True) as draft,
    ):
        keep_out_of_bundles(archive)
        store.copy_to(copy := Path(scratch, STORE_FILE))
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            packed.write(copy, STORE_FILE)
            for file in (state.folder / KEY_FILE, *(state.folder / LOGS_FOLDER).rglob("*.ndjson")):
                with suppress(FileNotFoundError):  # its run has just been deleted
                    packed.write(file, file.relative_to(state.folder))


def restore(path: Path, archive: Path) -> Path | None:
    """Returns the folder where the state that it replaced is kept, if there was any."""
    root = find_workspace(path).root
    folder = WorkspaceState(root).folder
    with (
        sole_use(root),
        os_errors_as(f"Cannot restore {archive}"),
        tempfile.TemporaryDirectory(dir=folder) as scratch,
    ):
        unpacked = Path(scratch)
        _unpack(archive, unpacked)
        aside = None
        if (folder / STORE_FILE).exists():
            stamp = f"replaced-{datetime.now(UTC):%Y%m%dT%H%M%S}-"
            aside = Path(tempfile.mkdtemp(prefix=stamp, dir=folder))
        _move(folder, aside or Path(tempfile.mkdtemp(dir=unpacked)), (*_KEPT, *_JOURNALS))
        _move(unpacked, folder, _KEPT)
        return aside


def _unpack(archive: Path, folder: Path) -> None:
    """Refuses what would not open, before anything has been replaced."""
    try:
        with zipfile.ZipFile(archive) as packed:
            if not {STORE_FILE, KEY_FILE} <= set(packed.namelist()):
                raise zipfile.BadZipFile(f"it has no {STORE_FILE} or no {KEY_FILE}")
            packed.extractall(folder)
        (folder / KEY_FILE).chmod(0o600)
        Store.at(folder / STORE_FILE, [(folder / KEY_FILE).read_text()]).close()
    except (zipfile.BadZipFile, zlib.error, EOFError, UnicodeError, StoreError) as error:
        raise UserError(f"{archive} is damaged, or is not a backup of Lite: {error}.") from None


def _move(source: Path, target: Path, names: tuple[str, ...]) -> None:
    for name in names:
        with suppress(FileNotFoundError):
            (source / name).rename(target / name)


def _used_state(path: Path) -> WorkspaceState:
    root = find_workspace(path).root
    state = WorkspaceState(root)
    if not (state.folder / STORE_FILE).exists():
        raise NotFoundError(
            f"Lite has not run on {root} yet. Run this in the workspace's folder, "
            "with the DEXAFLOW_HOME that Lite has."
        )
    return state
