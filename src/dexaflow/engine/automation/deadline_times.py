"""The deadlines that depend on a Variable, or on a reference of the user's own."""

from datetime import datetime
from functools import partial
from typing import Any

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.runtime_calls import RuntimeCalls
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.engine.runs import deadlines
from dexaflow.model.questions import DeadlineTime
from dexaflow.model.run import RunKey
from dexaflow.model.spec import DeadlineAlert

_ANSWER: Any = datetime | None


class DeadlineTimes:
    """The run does not wait for them. One that cannot be worked out is left out, as on Airflow."""

    def __init__(self, world: World, runtime: RuntimeCalls, warnings: DagWarnings) -> None:
        self._world = world
        self._runtime = runtime
        self._warnings = warnings

    def ask(self, run: LiveRun, place: int, reference: datetime | None) -> None:
        question = DeadlineTime(
            file=run.dag.version.origin.file,
            dag_id=run.key.dag_id,
            alert=place,
            run=run.record,
            reference=reference,
        )
        answered = partial(self._answered, run.key, place, run.graph.spec.deadlines[place])
        self._runtime.ask(
            run.key.dag_id, question, _ANSWER, answered, partial(self._failed, run.key)
        )

    def _answered(
        self, key: RunKey, place: int, alert: DeadlineAlert, due: datetime | None
    ) -> None:
        live = self._world.runs.get(key)
        if due and (run := live.record if live else self._world.history.run(key)):
            deadlines.set_at(self._world, run, place, alert, due)

    def _failed(self, key: RunKey, error: str) -> None:
        if key.dag_id in self._world.dags:
            message = f"A deadline of run {key.run_id!r} could not be set.\n{error}"
            self._warnings.set(key.dag_id, WarningKind.DEADLINE, message)
