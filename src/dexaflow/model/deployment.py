"""What is deployed on a server, what the CLI asks of it, and what a deploy would change."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from msgspec import Meta, Struct

from dexaflow.model.states import SchedulingState

DIGEST_PATTERN = r"^[0-9a-f]{64}$"
_Number = Annotated[int, Meta(ge=0, lt=2**31)]


class Action(StrEnum):
    DEPLOY = "deploy"
    ROLLBACK = "rollback"
    PROMOTE = "promote"


class Deployment(Struct, kw_only=True):
    """One version of a project: a bundle that was made current."""

    project: str
    number: int
    bundle: str
    source: str
    """The bundle's digest less its locked dependencies, to hold a workspace against."""
    action: Action
    commit: str | None
    """Git's, with `-dirty` if the bundle had changes that were not committed."""
    deployed_by: str
    deployed_at: datetime
    previous: int | None
    """Where a rollback goes from here. That of a rollback lies further back, not where it left."""
    is_current: bool = True


class Deployed(Struct, frozen=True):
    """A project as a server has it now."""

    version: Deployment
    dag_ids: tuple[str, ...]


class Grant(Struct, kw_only=True):
    """The only Connections and Variables that a codebase may use. `None` is for all."""

    codebase: str
    connections: tuple[str, ...] | None = None
    variables: tuple[str, ...] | None = None

    def has_connection(self, conn_id: str) -> bool:
        return self.connections is None or conn_id in self.connections

    def has_variable(self, key: str) -> bool:
        return self.variables is None or key in self.variables


class Release(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What one project is to have."""

    project: str
    bundle: Annotated[str, Meta(pattern=DIGEST_PATTERN, max_length=64)] | None
    """`None` takes the project off the server. Its history stays."""
    commit: Annotated[str, Meta(pattern=r"^[0-9a-f]{7,64}(-dirty)?$")] | None = None
    restores: _Number | None = None
    """The version that a rollback goes to."""
    replaces: _Number | None = None
    """The version that the plan was made against, or 0 for none. Any other is a conflict."""


class Rollout(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Releases that take effect together, or not at all."""

    releases: tuple[Release, ...]
    action: Action = Action.DEPLOY
    state: SchedulingState | None = None
    """For all of their Dags. By default each keeps its own, and a new one starts as in Lite."""
    dry_run: bool = False

    def __post_init__(self) -> None:
        if len({release.project for release in self.releases}) < len(self.releases):
            raise ValueError("A project is named twice")


class Difference(Struct, frozen=True):
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.added or self.removed or self.changed)


class DagChange(Struct, frozen=True, kw_only=True):
    dag_id: str
    is_added: bool = False
    is_removed: bool = False
    tasks: Difference = Difference()
    edges: Difference = Difference()
    schedule: Difference = Difference()
    settings: tuple[str, ...] = ()
    """The other arguments of the Dag that differ."""


class ProjectPlan(Struct, frozen=True, kw_only=True):
    project: str
    current: int
    """The version that it had, or 0."""
    is_unchanged: bool = False
    dags: tuple[DagChange, ...] = ()
    files: Difference = Difference()
    dependencies: Difference = Difference()
    missing_connections: tuple[str, ...] = ()
    missing_variables: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()


class Outcome(Struct, frozen=True, kw_only=True):
    progress: str | None = None
    """Set while bundles are still loading. The same request again goes on waiting."""
    plans: tuple[ProjectPlan, ...] = ()
    deployments: tuple[Deployment, ...] = ()
    """Those that were made."""
