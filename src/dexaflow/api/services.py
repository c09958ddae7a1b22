"""What the API is given to work with."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from dexaflow.api.inventory import Inventory
from dexaflow.api.throttle import Throttle
from dexaflow.api.versions import Versions
from dexaflow.model.ids import Ids
from dexaflow.model.retention import Cleaned
from dexaflow.model.settings import Settings
from dexaflow.scheduler import Scheduler
from dexaflow.scheduler.activity import Activity
from dexaflow.store import Logs, Store

if TYPE_CHECKING:
    from dexaflow.api.routing import Routes

LOOPBACK = ("localhost", "127.0.0.1", "::1")


class NavLink(NamedTuple):
    """A page of ours, which the UI lists in its navigation and shows in a frame."""

    name: str
    href: str
    icon: str | None = None
    """The URL of an image."""
    dark_icon: str | None = None


@dataclass(frozen=True, kw_only=True)
class Services:
    store: Store
    logs: Logs
    scheduler: Scheduler
    settings: Settings
    allowed_hosts: Collection[str] | None = LOOPBACK
    """The names that a request may use for this server. None allows any."""
    links: Sequence[NavLink] = ()
    scripts: Sequence[str] = ()
    """The URLs of modules of ours, for the UI's page to load."""
    routes: Sequence["Routes"] = ()
    """More operations, under the same login, roles and audit log."""
    reparse: Callable[[str, str], None] | None = None
    """Has a project's file parsed again soon. It is called from any thread."""
    clean_bundles: Callable[[datetime, bool], Cleaned] = lambda before, dry_run: Cleaned()
    """Removes a portion of a server's old bundles, or counts them all. It blocks."""
    owner_secret: str | None = None
    """Acts as an admin while this process lives, so that its owner's commands need no login."""

    versions: Versions = field(default_factory=Versions, init=False)
    activity: Activity = field(default_factory=Activity, init=False)
    inventory: Inventory = field(default_factory=Inventory, init=False)
    throttle: Throttle = field(default_factory=Throttle, init=False)
    ids: Ids = field(default_factory=Ids, init=False)
