"""Reads what a finished run has left, before its store is thrown away."""

from dexaflow.model.changes import StoredRun
from dexaflow.model.data import RenderedFields, XCom
from dexaflow.runtime.inline.results import Ending
from dexaflow.store import Store


def ending_of(store: Store, stored: StoredRun) -> Ending:
    with store.transaction() as transaction:
        return Ending(stored, transaction.all(XCom), transaction.all(RenderedFields))
