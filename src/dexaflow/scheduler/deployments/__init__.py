"""Keeps a server's scheduler in step with what is deployed, as the catalog does with a workspace.

The `bundle_cache` unpacks bundles and serves them. `Deployments` leads a rollout through `parsing`,
`planning`, which says what it would change, and `switching`, which makes it current in one
transaction. `live_bundles` keeps loaded what the store says is deployed.
"""

from dexaflow.scheduler.deployments.bundle_cache import BundleCache
from dexaflow.scheduler.deployments.deployments import Deployments

__all__ = ["BundleCache", "Deployments"]
