"""Keeps a scheduler's Dags in step with a workspace on disk.

A `Catalog` hears of changes and hands them to a `LiveProject` for each project, which has a
`DagFile` for each of its files. `registry` puts what a file gave into the store, and knows
nothing of folders or watching, so it serves deployed bundles as well.
"""

from dexaflow.scheduler.catalog.catalog import Catalog, Verdict

__all__ = ["Catalog", "Verdict"]
