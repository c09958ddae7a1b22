"""The schema. A change to a table, or to its record, needs a migration."""

from dexaflow.store.tables import access, agents, assets, backfills, dags, data, runs, server
from dexaflow.store.tables.base import TABLES, metadata

__all__ = [
    "TABLES",
    "access",
    "agents",
    "assets",
    "backfills",
    "dags",
    "data",
    "metadata",
    "runs",
    "server",
]
