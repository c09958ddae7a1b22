"""Keeps a server's scheduler in step with what is deployed, as the catalog does with a workspace.

The `shelf` unpacks bundles and serves them. A `trial` is a bundle's parse on this server,
`planning` says what it would change, and `switching` makes it current in one transaction.
`Deployments` leads a rollout through these, and keeps the store's deployments loaded.
"""

from dexaflow.scheduler.deployments.deployments import Deployments
from dexaflow.scheduler.deployments.shelf import Shelf

__all__ = ["Deployments", "Shelf"]
