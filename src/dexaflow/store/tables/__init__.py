"""The schema. A change to a table, or to its record, needs a migration."""

from dexaflow.store.tables import agents, dags, data, runs
from dexaflow.store.tables.base import TABLES, metadata

__all__ = ["TABLES", "agents", "dags", "data", "metadata", "runs"]
