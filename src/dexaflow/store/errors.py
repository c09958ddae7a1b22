from dexaflow.model.errors import UserError


class StoreError(UserError):
    """The database is full, locked, damaged or out of reach. A commit may or may not have held."""
