"""Why a task instance has not finished."""

from enum import StrEnum

from msgspec import Struct

from dexaflow.model.run import TaskKey
from dexaflow.model.states import TaskState


class Cause(StrEnum):
    """Each value is the name that Airflow gives that dependency, if it has one."""

    TRIGGER_RULE = "Trigger Rule"
    MAP_SOURCE = "Mapped dependencies have succeeded"
    BRANCH = "Not Previously Skipped"
    PAST = "Previous Dagrun State"
    RETRY = "Not In Retry Period"
    RESCHEDULE = "Ready To Reschedule"
    RUN = "Dagrun Running"
    LOGICAL_DATE = "Logical Date"
    PAUSED = "Dag Not Paused"
    POOL = "Pool Slots Available"
    RUN_LIMIT = "Task Instance Slots Available"
    TASK_LIMIT = "Task Concurrency"
    AGENT = "Agent Slots Available"
    TRIGGER = "Trigger Fired"
    INPUT = "Input Received"
    PROCESS = "Task Instance Not Running"


class Wait(Struct, frozen=True):
    """One thing that one task instance waits for."""

    task: TaskKey
    state: TaskState
    cause: Cause
    reason: str
    """A sentence for people."""
