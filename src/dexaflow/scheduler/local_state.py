"""A workspace's store under DEXAFLOW_HOME, and the keys that open it."""

import os
import secrets
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from dexaflow.model.errors import UserError
from dexaflow.store import Store
from dexaflow.workspace import state_folder

STORE_FILE = "store.db"
KEY_FILE = "secret.key"
LOGS_FOLDER = "logs"
_SHORTEST_KEY = 32


class WorkspaceState:
    def __init__(self, workspace_root: Path) -> None:
        self.folder = state_folder(workspace_root)

    @cached_property
    def secret_keys(self) -> list[str]:
        """The key in use comes first. The workspace's own still decrypts older secrets."""
        keys = (given_secret_key(), self._own_key(), old_secret_key())
        return [key for key in keys if key]

    def open_store(self) -> Store:
        return Store.at(self.folder / STORE_FILE, self.secret_keys)

    def _own_key(self) -> str:
        file = self.folder / KEY_FILE
        if not file.exists():
            with tempfile.NamedTemporaryFile("w", dir=self.folder) as draft:
                draft.write(secrets.token_urlsafe(_SHORTEST_KEY))
                draft.flush()
                os.fsync(draft.fileno())
                # Of two commands that start together, both must end up with the same key.
                with suppress(FileExistsError):
                    file.hardlink_to(draft.name)
        return file.read_text()


def given_secret_key() -> str | None:
    key = os.environ.get("DEXAFLOW_SECRET_KEY")
    if key and len(key) < _SHORTEST_KEY:
        raise UserError(
            f"DEXAFLOW_SECRET_KEY has {len(key)} characters, and needs {_SHORTEST_KEY} or more. "
            "`openssl rand -base64 32` makes a good one."
        )
    return key or None


def old_secret_key() -> str | None:
    """It only decrypts what it once encrypted, until `dexaflow db rotate-key` has run."""
    return os.environ.get("DEXAFLOW_OLD_SECRET_KEY") or None
