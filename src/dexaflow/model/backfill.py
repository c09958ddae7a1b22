"""Backfills: their records, and the commands that steer them."""

from datetime import datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from dexaflow.model.events import Event
from dexaflow.model.timetable import RunInfo


class Reprocess(StrEnum):
    """Which finished runs a backfill runs again."""

    NONE = "none"
    FAILED = "failed"
    COMPLETED = "completed"


class SkipReason(StrEnum):
    IN_FLIGHT = "in flight"
    ALREADY_EXISTS = "already exists"
    CANCELLED = "cancelled"


class BackfillRequest(Struct, frozen=True, kw_only=True):
    dag_id: str
    from_date: datetime
    to_date: datetime
    reverse: bool = False
    reprocess: Reprocess = Reprocess.NONE
    max_active_runs: int = 10
    conf: dict[str, Any] | None = None
    run_on_latest_version: bool | None = None
    drain: bool = False
    """Make no scheduled runs meanwhile, and leave the Dag paused."""
    user: str | None = None


class Backfill(Struct, kw_only=True):
    id: int
    dag_id: str
    from_date: datetime
    to_date: datetime
    reprocess: Reprocess
    max_active_runs: int
    conf: dict[str, Any] | None
    run_on_latest_version: bool
    user: str | None
    first_logical_date: datetime | None
    """In its run, `depends_on_past` holds nothing up."""
    is_paused: bool = False
    created_at: datetime
    updated_at: datetime
    completed_at: datetime | None = None


class BackfillItem(Struct, kw_only=True):
    """One date of a backfill. Until its turn comes it has neither a run nor a reason."""

    backfill_id: int
    ordinal: int
    """Counted from 1, in the order of running."""
    info: RunInfo
    run_id: str | None = None
    skip_reason: SkipReason | None = None


class StoredBackfills(Struct, kw_only=True):
    unfinished: list[Backfill] = field(default_factory=list)
    waiting: list[BackfillItem] = field(default_factory=list)
    """In order."""
    last_id: int = 0


class PreviewBackfill(Event[list[RunInfo]], frozen=True):
    """Answers which of the runs a backfill would make or repeat, in order. Changes nothing."""

    request: BackfillRequest
    runs: tuple[RunInfo, ...]
    """What the timetable gives for the request's dates."""


class CreateBackfill(Event[Backfill], frozen=True):
    request: BackfillRequest
    runs: tuple[RunInfo, ...]


class PauseBackfill(Event[Backfill], frozen=True):
    """Runs that have started go on."""

    backfill_id: int
    paused: bool = True


class CancelBackfill(Event[Backfill], frozen=True):
    """Runs that have started go on."""

    backfill_id: int
