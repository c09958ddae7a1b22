"""All SQL, on SQLite and PostgreSQL, and the logs. It remembers, and decides nothing.

A `Store` gives `Transaction`s, which save, delete and fetch the records of `model`. Every other
query is a named function of a transaction, in the module of its subject.
"""

from dexaflow.store.database import Store
from dexaflow.store.errors import StoreError
from dexaflow.store.logs import Logs
from dexaflow.store.transaction import Transaction

__all__ = ["Logs", "Store", "StoreError", "Transaction"]
