"""What an import depended on, and whether that has changed since."""

import os
from collections.abc import Callable, Collection, Iterable
from functools import cache
from pathlib import Path

from msgspec import Struct

from dexaflow.model.changes import Changes
from dexaflow.model.codebase import ImportReads
from dexaflow.model.dag import Dag
from dexaflow.model.data import Connection, Variable
from dexaflow.model.run import Pool
from dexaflow.scheduler.catalog.registry import Registered
from dexaflow.store import Store
from dexaflow.workspace.discovery import is_dropping, is_tool_folder


class Key(Struct, frozen=True):
    """Of a record in the store, whether or not there is one."""

    kind: type[Struct]
    name: str


Dependency = Path | Key
Stamps = Callable[[Dependency], object]
"""Gives a value that changes when the dependency does."""


def changed_keys(batch: Iterable[Changes]) -> set[Key]:
    """Of Dags, only those whose id has become free."""
    keys = set()
    for changes in batch:
        for record in (*changes.saved, *changes.deleted):
            match record:
                case Variable(key=name) | Connection(conn_id=name) | Pool(name=name):
                    keys.add(Key(type(record), name))
                case Dag() if record.is_stale or record in changes.deleted:
                    keys.add(Key(Dag, record.dag_id))
    return keys


def stamps_now(store: Store) -> Stamps:
    """It looks at each dependency once, however many files share it."""

    @cache
    def stamp(dependency: Dependency) -> object:
        if isinstance(dependency, Key):
            with store.transaction() as transaction:
                return transaction.get(dependency.kind, dependency.name)
        try:
            if dependency.is_dir():
                return frozenset(filter(_is_users, dependency.iterdir()))
            status = dependency.stat()
        except (OSError, ValueError):
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns

    return stamp


class Dependencies:
    """Most changes are heard of. The others must be looked for: those to a file outside the
    workspace, and those that another process makes to a Variable or Connection.
    """

    def __init__(self, reads: ImportReads, result: Registered, watched: Path, stamps: Stamps):
        self.files = {Path(file) for file in reads.files}
        secrets = [Key(Variable, key) for key in reads.variables]
        secrets += [Key(Connection, conn_id) for conn_id in reads.connections]
        awaited = [Key(Dag, dag_id) for dag_id in result.taken_ids]
        awaited += [Key(Pool, name) for name in result.missing_pools]
        inside = {file for file in self.files if _is_watched(file, watched)}
        listed = {file for file in inside if os.path.isdir(file)}  # noqa: PTH112 (long names)
        # A folder that is renamed or removed is heard of, and what is in it is not.
        above = {folder for file in inside for folder in file.parents if watched in folder.parents}
        self._heard: set[Dependency] = {*inside, *above, *secrets, *awaited}
        self._listings = {folder: stamps(folder) for folder in listed}
        unheard: list[Dependency] = [*(self.files - inside), *secrets]
        self._unheard = {dependency: stamps(dependency) for dependency in unheard}
        # It may have failed for want of a module, which could now turn up anywhere.
        self._wants_code = result.error is not None

    def are_among(self, changed: Collection[Dependency], stamps: Stamps) -> bool:
        if not self._heard.isdisjoint(changed):
            return True
        paths = [path for path in changed if isinstance(path, Path)]
        if self._wants_code and any(path.suffix == ".py" for path in paths):
            return True
        folders = self._listings.keys() & {path.parent for path in paths}
        return _differ(folders, self._listings.get, stamps)

    def have_changed_unheard(self, stamps: Stamps) -> bool:
        return _differ(self._unheard, self._unheard.get, stamps)


def _differ(items: Iterable[Dependency], then: Callable[..., object], now: Stamps) -> bool:
    return any(then(item) != now(item) for item in items)


def _is_watched(path: Path, root: Path) -> bool:
    folders = (folder for folder in path.parents if root in folder.parents)
    return path.is_relative_to(root) and not any(map(is_tool_folder, folders))


def _is_users(path: Path) -> bool:
    return not (is_dropping(path.name) or is_tool_folder(path))
