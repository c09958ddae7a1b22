"""Tells what changes under a folder, as it happens.

Each folder is watched by itself. A recursive watch would also cover virtual environments and
.git, whose thousands of folders are slow to add, use up the system's watches and cause events.
"""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator
from pathlib import Path

from watchfiles._rust_notify import RustNotify

from dexaflow.model.errors import UserError
from dexaflow.workspace.discovery import is_dropping, is_tool_folder, walk
from dexaflow.workspace.home import home_path

_QUIET_MS = 30  # a batch has settled when nothing new came for this long
_LONGEST_BATCH_MS = 150  # so that a task which keeps writing files does not hold back a save
_POLL_MS = 300
_NO_TIMEOUT = 0


async def watch(root: Path) -> AsyncGenerator[frozenset[Path]]:
    """Batches of the files and folders that were changed, added or removed.

    The first batch is empty, and comes once watching has begun: load then, and nothing is missed.
    A folder in a batch stands for all that is or was in it. Nor is anything missed between batches.
    """
    watcher = await asyncio.to_thread(_Watcher, root)
    try:
        yield frozenset()
        while True:
            if batch := await asyncio.to_thread(watcher.next_batch):
                yield batch
    finally:
        watcher.stop.set()


class _Watcher:
    def __init__(self, root: Path) -> None:
        self.stop = threading.Event()
        self._root = root
        self._home = home_path()
        self._watched, self._notify = self._start()

    def next_batch(self) -> frozenset[Path]:
        changed = self._changes(self._notify, _QUIET_MS, _NO_TIMEOUT)
        if any(path in self._watched or path.is_dir() or path.is_symlink() for path in changed):
            # The old watch goes on until the new one stands.
            watched, notify = self._watched, self._notify
            self._watched, self._notify = self._start()
            changed |= self._changes(notify, quiet_ms=1, timeout_ms=1)
            notify.close()
            # Files may have come into a new folder before it was watched.
            for path in self._watched - watched:
                changed |= {path, *walk(path, None, lambda _: False)}
        return frozenset(changed)

    def _changes(self, notify: RustNotify, quiet_ms: int, timeout_ms: int) -> set[Path]:
        events = notify.watch(_LONGEST_BATCH_MS, quiet_ms, timeout_ms, self.stop)
        paths = set() if isinstance(events, str) else {Path(path) for _, path in events}
        return {
            path
            for path in paths
            if not (is_dropping(path.name) or is_tool_folder(path) or path == self._home)
        }

    def _start(self) -> tuple[set[Path], RustNotify]:
        """Starts again if a folder came or went meanwhile, unless that keeps happening."""
        paths = self._paths()
        for attempts_left in (2, 1, 0):
            notify = _notifier(paths)
            now = self._paths()
            if now == paths or not attempts_left:
                break
            paths = now
        return paths, notify

    def _paths(self) -> set[Path]:
        """Each folder, and each link to a file: the folder of a link hears nothing of its file."""
        paths = {self._root} if self._root.exists() else set()

        def enter(folder: Path) -> bool:
            paths.add(folder)
            return True

        links = [file for file in walk(self._root, None, enter) if file.is_symlink()]
        return paths.union(links)


def _notifier(paths: set[Path]) -> RustNotify:
    try:
        return RustNotify(
            [str(path) for path in paths if os.access(path, os.R_OK)],
            debug=False,
            force_polling=bool(os.environ.get("WATCHFILES_FORCE_POLLING")),
            poll_delay_ms=_POLL_MS,
            recursive=False,
            ignore_permission_denied=True,
        )
    except (OSError, RuntimeError) as error:
        if (remaining := {path for path in paths if path.exists()}) != paths:
            return _notifier(remaining)
        raise UserError(
            f"Cannot watch {len(paths):,} folders for changes: {error}. Raise the system's "
            "fs.inotify limits, or set WATCHFILES_FORCE_POLLING=1."
        ) from None
