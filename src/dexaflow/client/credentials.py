"""The tokens that `dexaflow auth login` got, each in a file named for the server that issued it.

They are found by URL and never by a target's name, so a workspace that points a name elsewhere
cannot draw a token there.
"""

from hashlib import sha256
from pathlib import Path

from dexaflow.model.disk import replacing
from dexaflow.workspace.home import dexaflow_home


def stored_token(url: str) -> str | None:
    try:
        return _file(url).read_text(errors="replace")
    except FileNotFoundError:
        return None


def store_token(url: str, token: str) -> None:
    file = _file(url)
    file.parent.mkdir(mode=0o700, exist_ok=True)
    with replacing(file, is_private=True) as draft:
        draft.write_text(token)


def forget_token(url: str) -> None:
    _file(url).unlink(missing_ok=True)


def _file(url: str) -> Path:
    return dexaflow_home() / "credentials" / sha256(url.encode()).hexdigest()[:32]
