from sqlalchemy import Index, UniqueConstraint, text

from dexaflow.model.deployment import Deployment, Grant
from dexaflow.model.leadership import Lease, Replica
from dexaflow.store.tables.base import table_of

# A unique column counts as a key, so `FOR KEY SHARE` holds off a take-over but not a renewal.
lease = table_of(Lease, "lease", UniqueConstraint("generation"), key=["id"])

replica = table_of(Replica, "replica", key=["id"])

_CURRENT = text("is_current")
deployment = table_of(
    Deployment,
    "deployment",
    Index(None, "project", unique=True, sqlite_where=_CURRENT, postgresql_where=_CURRENT),
    key=["project", "number"],
)

secret_grant = table_of(Grant, "secret_grant", key=["codebase"])
