"""News of assets, for each project whose plugins listen to it."""

from collections import deque
from functools import partial
from types import NoneType

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.runtime_calls import RuntimeCalls
from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.timers import AT_ONCE
from dexaflow.engine.memory.world import World
from dexaflow.model.listeners import AssetNews, TellListeners

_MOST_IN_A_CALL = 100
_LONGEST_BACKLOG = 10_000


class Listeners:
    """A project hears its news in order, one call at a time. As on Airflow, none is stored."""

    def __init__(self, world: World, runtime: RuntimeCalls, warnings: DagWarnings) -> None:
        self._world = world
        self._runtime = runtime
        self._warnings = warnings
        self._dags: dict[str, dict[str, None]] = {}
        """Those of each listening project, through any of which its code can be reached."""
        self._backlogs: dict[str, deque[AssetNews]] = {}

    def declare(self, dag: LiveDag) -> None:
        self.forget(dag.record.dag_id)
        if dag.version.spec.has_asset_listeners and not dag.record.is_stale:
            self._dags.setdefault(dag.version.origin.project, {})[dag.record.dag_id] = None

    def forget(self, dag_id: str) -> None:
        for project, dag_ids in list(self._dags.items()):
            dag_ids.pop(dag_id, None)
            if not dag_ids:
                del self._dags[project]

    def tell(self, news: AssetNews) -> None:
        for project in self._dags:
            if project not in self._backlogs:
                self._backlogs[project] = deque(maxlen=_LONGEST_BACKLOG)
                self._world.timers.set((Listeners, project), AT_ONCE, partial(self._call, project))
            self._backlogs[project].append(news)

    def _call(self, project: str) -> None:
        backlog = self._backlogs[project]
        if not (backlog and project in self._dags):
            del self._backlogs[project]
            return
        news = tuple(backlog.popleft() for _ in range(min(len(backlog), _MOST_IN_A_CALL)))
        dag_id = min(self._dags[project])
        returned = partial(self._returned, project, dag_id)
        self._runtime.ask(dag_id, TellListeners(news), NoneType, returned, returned)

    def _returned(self, project: str, dag_id: str, error: str | None) -> None:
        if dag_id in self._world.dags:
            message = error and f"A listener to assets failed.\n{error}"
            self._warnings.set(dag_id, WarningKind.LISTENER, message)
        self._call(project)
