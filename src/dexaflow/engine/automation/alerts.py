"""`alerts.on_failure`: stored with the failure, and sent until it arrives."""

from collections.abc import Iterable
from functools import partial
from types import NoneType
from uuid import UUID

from dexaflow.engine.automation.dag_warnings import DagWarnings, WarningKind
from dexaflow.engine.automation.runtime_calls import RuntimeCalls, backoff
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.engine.memory.world import World
from dexaflow.model.alerts import OwedAlert, SendAlert
from dexaflow.model.states import TaskState

_ATTEMPTS = 12


class Alerts:
    def __init__(
        self,
        world: World,
        runtime: RuntimeCalls,
        warnings: DagWarnings,
        stored: Iterable[OwedAlert],
    ) -> None:
        self._world = world
        self._runtime = runtime
        self._warnings = warnings
        self._owed: dict[UUID, OwedAlert] = {}
        self._troubled: dict[str, str] = {}
        """The Connection that each Dag's warning is about."""
        for owed in stored:
            self._wait_for(owed)

    def run_failed(self, run: LiveRun) -> None:
        world, dag_id = self._world, run.key.dag_id
        for alert in run.dag.version.spec.alerts:
            failed = (it.task_id for it in run.instances() if it.state is TaskState.FAILED)
            job = SendAlert(
                alert=alert,
                file=run.dag.version.origin.file,
                dag_id=dag_id,
                run_id=run.key.run_id,
                logical_date=run.record.logical_date,
                failed_tasks=tuple(dict.fromkeys(failed)),
            )
            owed = OwedAlert(id=world.new_id(), dag_id=dag_id, job=job, due_at=world.now)
            world.save(owed)
            self._wait_for(owed)

    def forget(self, dag_id: str) -> None:
        for owed in [it for it in self._owed.values() if it.dag_id == dag_id]:
            self._world.timers.cancel(owed.id)
            del self._owed[owed.id]

    def _wait_for(self, owed: OwedAlert) -> None:
        self._owed[owed.id] = owed
        self._world.timers.set(owed.id, owed.due_at, partial(self._send, owed))

    def _send(self, owed: OwedAlert) -> None:
        settle = partial(self._settle, owed)
        self._runtime.ask(owed.dag_id, owed.job, NoneType, settle, settle)

    def _settle(self, owed: OwedAlert, error: str | None) -> None:
        if not self._owed.pop(owed.id, None):
            return
        owed.attempts += 1
        gives_up = owed.attempts >= _ATTEMPTS
        if error is None or gives_up:
            self._world.changes.delete(owed)
        else:
            owed.due_at = self._world.now + backoff(owed.attempts)
            self._world.save(owed)
            self._wait_for(owed)
        conn = owed.job.alert.conn
        if error is not None:
            self._troubled[owed.dag_id] = conn
            outcome = "was given up" if gives_up else "will be tried again"
            message = (
                f"The alert for run {owed.job.run_id!r} through the Connection {conn!r} "
                f"did not arrive, and {outcome}.\n{error}"
            )
            self._warnings.set(owed.dag_id, WarningKind.ALERT, message)
        elif self._troubled.get(owed.dag_id, conn) == conn:
            self._warnings.set(owed.dag_id, WarningKind.ALERT, None)
