"""Where what starts runs by itself, such as schedules and assets, listens to the engine."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from dexaflow.engine.memory.live_dag import LiveDag
from dexaflow.engine.memory.live_run import LiveRun
from dexaflow.model.run import Run, TaskInstance
from dexaflow.model.sdk.writes import SucceedTask


@dataclass
class Hooks:
    """Each is called once the change is made, in the same transaction, and may make more."""

    dag_changed: list[Callable[[LiveDag], None]] = field(default_factory=list)
    """It was registered, retired, paused, unpaused or set to drain."""
    dag_deleted: list[Callable[[LiveDag], None]] = field(default_factory=list)
    run_ended: list[Callable[[LiveRun], None]] = field(default_factory=list)
    run_failed: list[Callable[[LiveRun, str], None]] = field(default_factory=list)
    """By itself and for this reason, not by being marked."""
    run_deleted: list[Callable[[LiveRun], None]] = field(default_factory=list)
    try_succeeded: list[Callable[[LiveRun, TaskInstance, SucceedTask], None]] = field(
        default_factory=list
    )
    """Its process said so. Marking a task, or a trigger that ends it, does not count."""

    holds_start: list[Callable[[LiveRun], bool]] = field(default_factory=list)
    """Asked of a queued run that is due. One that says yes sees to its start."""
    ask_deadline: Callable[[LiveRun, int, datetime | None], None] = lambda run, place, time: None
    """With the alert's place, and the time of its reference if that is a built-in one."""
    consumed_asset_events: Callable[[Run], list[dict[str, Any]]] = lambda run: []
    ignores_past: Callable[[Run], bool] = lambda run: False
    """True for the first run of a backfill, in which `depends_on_past` holds nothing up."""
