"""Decoding a Dag's spec costs more than most queries, and a version never changes."""

from collections.abc import Iterable
from threading import Lock
from uuid import UUID

from dexaflow.model.dag import Version
from dexaflow.store import Transaction
from dexaflow.store.browse.dags import VERSIONS

_MOST_TASKS = 20_000
"""Over all the versions that are kept, which is what their size goes by."""
_TASKS_A_VERSION = 20
"""What the rest of a version is reckoned as."""


class Versions:
    """The versions that were read last."""

    def __init__(self) -> None:
        self._kept: dict[UUID, Version] = {}
        self._size = 0
        self._lock = Lock()

    def get(self, tx: Transaction, ids: Iterable[UUID]) -> dict[UUID, Version]:
        wanted = set(ids)
        with self._lock:
            found = {id: self._kept[id] for id in wanted if id in self._kept}
        if missing := wanted - found.keys():
            for version in VERSIONS.all(tx, ids=missing):
                found[version.id] = version
                self._keep(version)
        return found

    def _keep(self, version: Version) -> None:
        with self._lock:
            if version.id in self._kept:
                return
            while self._kept and self._size + _size(version) > _MOST_TASKS:
                self._size -= _size(self._kept.pop(next(iter(self._kept))))
            self._kept[version.id] = version
            self._size += _size(version)


def _size(version: Version) -> int:
    return len(version.spec.tasks) + _TASKS_A_VERSION
