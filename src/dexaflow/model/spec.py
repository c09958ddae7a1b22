"""A Dag as plain data: all that the engine and the UI know of a user's file."""

from __future__ import annotations

from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Struct, field

from dexaflow.model.assets import AssetLink
from dexaflow.model.overrides import Alert, PodShape
from dexaflow.model.states import RunType, TriggerRule
from dexaflow.model.timetable import NullTimetable, Timetable, Zone

DEFAULT_POOL = "default_pool"


class Literals(Struct, frozen=True, tag=True):
    """A list or dict that is written in the file."""

    length: int


class Output(Struct, frozen=True, tag=True):
    """What a task returns. `.map()` keeps its length, and so leaves no trace here."""

    task_id: str


class Zip(Struct, frozen=True, tag=True):
    sources: tuple[Expansion, ...]
    longest: bool = False
    """Whether it was given a fill value."""


class Concat(Struct, frozen=True, tag=True):
    sources: tuple[Expansion, ...]


class Product(Struct, frozen=True, tag=True):
    """The arguments of one `.expand()`."""

    sources: tuple[Expansion, ...]


Expansion = Literals | Output | Zip | Concat | Product
"""How to work out the number of instances of a mapped task or group."""


class CallbackKind(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    RETRY = "retry"
    SKIPPED = "skipped"
    DEADLINE = "deadline"
    RUNNING = "running"
    """A run has started. Only listeners hear of it."""


class DeadlineReference(StrEnum):
    LOGICAL_DATE = "DagRunLogicalDateDeadline"
    QUEUED_AT = "DagRunQueuedAtDeadline"
    FIXED = "FixedDatetimeDeadline"
    AVERAGE_RUNTIME = "AverageRuntimeDeadline"


class DeadlineAlert(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A call that is made if a run has not succeeded `interval` after the reference."""

    reference: str
    """A `DeadlineReference`, or the name of the user's own class."""
    interval: timedelta | None
    """None if a Variable holds it."""
    name: str | None = None
    callback_path: str = ""
    fixed_at: datetime | None = None
    max_runs: int = 10
    min_runs: int = 10
    """With fewer successful runs than this there is no average, and no deadline."""

    @property
    def is_custom(self) -> bool:
        return self.reference not in list(DeadlineReference)


class StartTrigger(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The deferral that a task with `start_from_trigger` begins with. Serialised by the SDK."""

    classpath: str
    kwargs: dict[str, Any] = field(default_factory=dict)
    next_method: str
    next_kwargs: dict[str, Any] = field(default_factory=dict)
    timeout: timedelta | None = None


class ParamSpec(Struct, frozen=True, omit_defaults=True):
    value: Any = None
    has_value: bool = True
    description: str | None = None
    schema: dict[str, Any] = field(default_factory=dict)


class TaskSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    task_id: str
    group_id: str | None = None
    upstream: tuple[str, ...] = ()
    trigger_rule: TriggerRule = TriggerRule.ALL_SUCCESS
    expansion: Expansion | None = None
    """Only the task's own `.expand()`; a mapped group has its own."""

    is_empty: bool = False
    """Succeeds with no process, as an `EmptyOperator` with no callbacks or outlets does."""
    can_skip_downstream: bool = False
    start_trigger: StartTrigger | None = None
    is_setup: bool = False
    is_teardown: bool = False
    on_failure_fail_dagrun: bool = False

    start_date: datetime | None = None
    end_date: datetime | None = None
    depends_on_past: bool = False
    ignore_first_depends_on_past: bool = False
    wait_for_downstream: bool = False

    retries: int = 0
    retry_delay: timedelta = timedelta(seconds=300)
    retry_exponential_backoff: float = 0
    max_retry_delay: timedelta | None = None
    execution_timeout: timedelta | None = None

    pool: str = DEFAULT_POOL
    pool_slots: int = 1
    priority_weight: int = 1
    weight_rule: str = "downstream"
    """One of Airflow's three, or the path of a user's strategy, which gave `priority_weight`."""
    max_active_tis_per_dag: int | None = None
    max_active_tis_per_dagrun: int | None = None
    queue: str = "default"
    executor: str | None = None
    pod: PodShape | None = None
    """Only on Kubernetes, for a task that has a pod to itself."""

    callbacks: frozenset[CallbackKind] = frozenset()
    """The results on which the task has something to call or an email to send."""
    inlets: tuple[AssetLink, ...] = ()
    outlets: tuple[AssetLink, ...] = ()
    triggers_dag: str | None = None
    waits_for_dag: str | None = None
    """This and `triggers_dag` are only for drawing the graph of Dags."""

    display_name: str | None = None
    operator_class: str = ""
    operator_module: str = ""
    operator_name: str = ""
    owner: str = "airflow"
    doc_md: str | None = None
    ui_color: str = "#fff"
    ui_fgcolor: str = "#000"
    template_fields: tuple[str, ...] = ()
    params: dict[str, ParamSpec] = field(default_factory=dict)
    """Only those that the Dag does not have, or has otherwise."""
    extra_links: dict[str, str] = field(default_factory=dict)
    """Each link's name, and the key of the XCom that holds its URL."""


class LoopSpec(Struct, frozen=True, kw_only=True):
    max_iterations: int
    terminal_task_id: str
    gate_task_id: str
    has_until: bool = False


class GroupSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    group_id: str
    parent_id: str | None = None
    expansion: Expansion | None = None
    loop: LoopSpec | None = None

    upstream: tuple[str, ...] = ()
    """The tasks and groups that were wired to the group as a whole, for drawing the graph."""
    downstream: tuple[str, ...] = ()
    label: str = ""
    tooltip: str = ""
    doc_md: str | None = None
    ui_color: str = "CornflowerBlue"
    ui_fgcolor: str = "#000"


class EdgeLabel(Struct, frozen=True):
    upstream: str
    downstream: str
    label: str


class DagSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    dag_id: str
    tasks: tuple[TaskSpec, ...] = ()
    """In the order in which the file declares them."""
    groups: tuple[GroupSpec, ...] = ()
    """Each parent before its children."""
    params: dict[str, ParamSpec] = field(default_factory=dict)

    timetable: Timetable = NullTimetable()
    timezone: Zone = "UTC"
    start_date: datetime | None = None
    end_date: datetime | None = None
    catchup: bool = False
    is_paused_upon_creation: bool | None = None
    allowed_run_types: tuple[RunType, ...] | None = None

    max_active_runs: int = 16
    max_active_tasks: int = 16
    max_consecutive_failed_dag_runs: int = 0
    dagrun_timeout: timedelta | None = None
    deadlines: tuple[DeadlineAlert, ...] = ()
    fail_fast: bool = False
    rerun_with_latest_version: bool | None = None
    alerts: tuple[Alert, ...] = ()
    callbacks: frozenset[CallbackKind] = frozenset()
    has_asset_listeners: bool = False

    display_name: str | None = None
    description: str | None = None
    doc_md: str | None = None
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    owner_links: dict[str, str] = field(default_factory=dict)
    default_args: dict[str, Any] = field(default_factory=dict)
    edge_labels: tuple[EdgeLabel, ...] = ()
    render_template_as_native_obj: bool = False
    template_searchpath: tuple[str, ...] | None = None

    def groups_around(self, group_id: str | None) -> list[GroupSpec]:
        """A group and those that hold it, the innermost first."""
        chain = []
        for group in reversed(self.groups):
            if group.group_id == group_id:
                chain.append(group)
                group_id = group.parent_id
        return chain

    def loop_of(self, task_id: str) -> GroupSpec | None:
        group_id = next((task.group_id for task in self.tasks if task.task_id == task_id), None)
        return next((group for group in self.groups_around(group_id) if group.loop), None)

    def tasks_in(self, group_id: str) -> list[str]:
        """With those of the groups inside it."""
        inside = {group_id}
        for group in self.groups:
            if group.parent_id in inside:
                inside.add(group.group_id)
        return [task.task_id for task in self.tasks if task.group_id in inside]
