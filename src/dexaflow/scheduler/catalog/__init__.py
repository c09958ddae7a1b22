"""Keeps a scheduler's Dags in step with a workspace on disk.

A `Catalog` hears of changes and hands them to a `LiveProject` for each project, which has a
`DagFile` for each of its files. `reloading` finds the changes. `registry` puts what a file gave
into the store. All but the first two serve deployed bundles as well.
"""

from dexaflow.scheduler.catalog.catalog import Catalog, LoadResult

__all__ = ["Catalog", "LoadResult"]
