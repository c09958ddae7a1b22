"""What `dag.test()` prints beside the tasks' own output. The words are those of Airflow's log."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import UUID

from dexaflow.model.changes import Changes
from dexaflow.model.logs import decode_lines
from dexaflow.model.protocol import LogChunk
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.states import TaskState
from dexaflow.scheduler import Observer
from dexaflow.store import Logs

_ROUTINE = (TaskState.NONE, TaskState.SCHEDULED, TaskState.QUEUED, TaskState.RUNNING)


class StatePrinter(Observer):
    def __init__(self, only_task: str | None = None) -> None:
        self._only_task = only_task
        self._states: dict[UUID, str] = {}

    def committed(self, changes: Sequence[Changes]) -> None:
        saved = [record for each in changes for record in each.saved]
        if self._only_task:
            saved = [each for each in saved if getattr(each, "task_id", None) == self._only_task]
        for record in saved:
            if isinstance(record, TaskInstance) and self._is_news(record):
                _report_task(record)
        for record in saved:
            if isinstance(record, Run) and self._is_news(record) and record.state.finished:
                facts = f"dag_id={record.dag_id}, run_id={record.run_id}, state={record.state}"
                _say("info", f"DagRun Finished: {facts}")

    def _is_news(self, record: TaskInstance | Run) -> bool:
        is_news = self._states.get(record.id) != record.state
        self._states[record.id] = record.state
        return is_news


class PrintedLogs(Logs):
    """A task prints for itself. What comes here is from the engine, or from a subprocess."""

    def __init__(self) -> None:
        pass

    def prepare(self, log_id: UUID, execution_id: UUID) -> None:
        pass

    def write(self, chunk: LogChunk) -> None:
        for line in decode_lines(chunk.data):
            if not line.is_chatter:
                _say(line.level, line.event)


def _report_task(instance: TaskInstance) -> None:
    if instance.state in (*_ROUTINE, TaskState.UP_FOR_RETRY):
        return
    # A try that has made way for another is recorded as failed.
    is_retried = instance.state is TaskState.FAILED and not instance.is_current
    facts = [f"dag_id={instance.dag_id}", f"task_id={instance.task_id}"]
    facts += [f"iteration={instance.iteration}"] if instance.iteration else []
    facts += [f"map_index={instance.map_index}"] if instance.map_index >= 0 else []
    facts += [f"new_state={TaskState.UP_FOR_RETRY if is_retried else instance.state}"]
    _say("info", f"Task instance state updated {' '.join(facts)}")


def _say(level: str, text: str) -> None:
    # One write, since a task may be printing on the other thread.
    sys.stdout.write(f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ} [{level:<9}] {text}\n")
    sys.stdout.flush()
