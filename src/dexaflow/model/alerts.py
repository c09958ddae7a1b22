"""The messages that `alerts.on_failure` owes, from a run's failure until they are delivered."""

from datetime import datetime
from uuid import UUID

from msgspec import Struct

from dexaflow.model.overrides import Alert


class SendAlert(Struct, frozen=True, tag=True, kw_only=True):
    """A job for the runtime, which finds Connections as a task would. It gives nothing."""

    alert: Alert
    file: str
    """The Dag's, whose import time-out limits the job."""
    dag_id: str
    run_id: str
    logical_date: datetime | None
    failed_tasks: tuple[str, ...]


class OwedAlert(Struct, kw_only=True):
    id: UUID
    dag_id: str
    job: SendAlert
    attempts: int = 0
    due_at: datetime
