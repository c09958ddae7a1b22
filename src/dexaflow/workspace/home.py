"""Where local state lives."""

import hashlib
import os
from pathlib import Path

from dexaflow.model.errors import UserError


def home_path() -> Path:
    return Path(os.environ.get("DEXAFLOW_HOME") or "~/.dexaflow").expanduser().resolve()


def dexaflow_home() -> Path:
    """DEXAFLOW_HOME, made on first use for its owner alone."""
    return _private(home_path())


def state_folder(workspace_root: Path) -> Path:
    """The folder of one workspace's state, the same by whichever link the workspace is reached."""
    root = workspace_root.resolve()
    key = hashlib.sha256(os.fsencode(root)).hexdigest()[:12]
    return _private(_private(dexaflow_home() / "workspaces") / f"{root.name[:40]}-{key}")


def _private(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(
            f"Cannot keep state in {folder}: {error.strerror}. "
            "Set DEXAFLOW_HOME to a folder that you can write to."
        ) from None
    return folder
