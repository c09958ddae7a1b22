"""The warnings on a Dag's page that say why its runs are not coming."""

from collections.abc import Iterable
from enum import StrEnum

from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import faults
from dexaflow.model.dag import DagWarning


class WarningKind(StrEnum):
    ASSET_CONFLICT = "asset conflict"
    PARTITION = "asset partition pending"
    TIMETABLE = "timetable"
    WATCHER = "watcher"
    ALERT = "alert"
    DEADLINE = "deadline"
    LISTENER = "listener"
    FAULT = faults.WARNING_KIND


class DagWarnings:
    def __init__(self, world: World, stored: Iterable[DagWarning]) -> None:
        self._world = world
        self._shown = {(warning.dag_id, warning.kind): warning for warning in stored}

    def set(self, dag_id: str, kind: WarningKind, message: str | None) -> None:
        """Show this in place of the last one of its kind, or show none."""
        shown = self._shown.get((dag_id, kind))
        if message == (shown.message if shown else None):
            return
        if shown:
            self._world.changes.delete(self._shown.pop((dag_id, kind)))
        if message is not None:
            warning = DagWarning(dag_id=dag_id, kind=kind, message=message, at=self._world.now)
            self._shown[dag_id, kind] = warning
            self._world.save(warning)

    def forget(self, dag_id: str) -> None:
        for kind in WarningKind:
            self.set(dag_id, kind, None)
