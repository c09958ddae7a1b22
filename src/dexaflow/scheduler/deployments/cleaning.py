"""Removing from the storage the bundles that nothing can need again."""

from collections.abc import Collection
from datetime import datetime
from itertools import islice

from dexaflow.scheduler.deployments.bundle_cache import stored_digests, stored_name
from dexaflow.store import Store, retention
from dexaflow.store.storage import Storage

_AT_ONCE = 100


def clean_bundles(
    store: Store, storage: Storage, before: datetime, spared: Collection[str], *, dry_run: bool
) -> int:
    """Removes some, and gives their number. A dry run counts all that would go after the runs."""
    with store.transaction() as tx:
        needed = retention.needed_bundles(tx, before, without_expired_runs=dry_run)
    unneeded = (stored_name(it) for it in stored_digests(storage) - needed - set(spared))
    # One that is new may be on its way to a deploy.
    expired = (name for name in unneeded if storage.written_at(name) < before)
    if dry_run:
        return len(list(expired))
    portion = list(islice(expired, _AT_ONCE))
    for name in portion:
        storage.delete(name)
    return len(portion)
