"""What a project's YAML lays over its Dags.

For a task, `tasks.<id>` beats the Dag file, which beats `defaults`. `None` means "not given".
The `Meta` notes serve both the check of the YAML and its published schema.
"""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

Retries = Annotated[int, Meta(ge=0, description="How often a failed task is tried again.")]
RetryDelay = Annotated[float, Meta(ge=0, le=10**9, description="The wait before a retry.")]
Timeout = Annotated[float, Meta(gt=0, le=10**9, description="How long one try may take.")]
NodeSelector = Annotated[dict[str, str], Meta(description="Labels that the pod's node must have.")]
Quantity = Annotated[
    str,
    Meta(
        pattern=r"^([0-9]+(\.[0-9]*)?|\.[0-9]+)([mkMGTPE]|[KMGTPE]i|[eE][0-9]+)?$",
        title="a Kubernetes quantity",
        examples=["500m", "2", "512Mi"],
    ),
]
VariableName = Annotated[
    str,
    Meta(pattern=r"^[^=\s]+$", title="the name of an environment variable", examples=["REGION"]),
]


class Section(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of all that is read from a mapping in one of our YAML files."""


class Isolation(StrEnum):
    """`task` gives each task a fresh process; `run` reuses processes within one run."""

    TASK = "task"
    RUN = "run"


class Quantities(Section, frozen=True):
    """Amounts, as Kubernetes writes them."""

    cpu: Quantity | None = None
    memory: Quantity | None = None
    ephemeral_storage: Quantity | None = None


class Resources(Section, frozen=True):
    """What a task's pod is promised, and what it may not exceed."""

    requests: Quantities | None = None
    limits: Quantities | None = None


class PodShape(Section, frozen=True):
    """What sets a task's own pod apart from the warm ones."""

    template: str
    """A pod template as JSON with sorted keys, so that equal ones compare and hash alike."""


class TaskDefaults(Section, frozen=True):
    """Values for the tasks whose Dag file gives none."""

    retries: Retries | None = None
    retry_delay_seconds: RetryDelay | None = None
    execution_timeout_seconds: Timeout | None = None
    resources: Resources | None = None
    node_selector: NodeSelector | None = None


class TaskOverrides(TaskDefaults, frozen=True):
    """Values for one task, which beat those of the Dag file."""

    env: Annotated[dict[VariableName, str], Meta(description="Further environment variables.")] = {}


class AlertType(StrEnum):
    """The kind of service that an alert goes to."""

    SLACK = "slack"
    WEBHOOK = "webhook"


class Alert(Section, frozen=True):
    """One message to one service."""

    type: AlertType
    conn: Annotated[str, Meta(min_length=1, description="The Connection that holds the URL.")]
    message: str | None = None


class Alerts(Section, frozen=True):
    """Who is told when a run fails."""

    on_failure: tuple[Alert, ...] = ()


DagId = Annotated[
    str,
    Meta(
        pattern=r"^[\w.-]{1,250}$",
        title="a Dag id of up to 250 letters, digits, dashes, dots and underscores",
        examples=["daily_sales"],
        description="The Dag that these values are for. Without it, all Dags of the project.",
    ),
]


class Overrides(Section, frozen=True):
    """A project's values, with the workspace's `defaults` already merged under its own."""

    dag_id: DagId | None = None
    description: str | None = None
    owner: str | None = None
    tags: tuple[Annotated[str, Meta(min_length=1, max_length=100)], ...] = ()
    isolation: Isolation = Isolation.TASK
    defaults: TaskDefaults = TaskDefaults()
    tasks: Annotated[dict[str, TaskOverrides], Meta(description="Overrides, by task id.")] = {}
    connections: Annotated[
        tuple[str, ...] | None, Meta(description="The ids of the Connections that it needs.")
    ] = None
    variables: Annotated[
        tuple[str, ...] | None, Meta(description="The keys of the Variables that it needs.")
    ] = None
    alerts: Alerts = Alerts()
