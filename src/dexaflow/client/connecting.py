"""From a command's `--target` to a client that is logged in."""

import os
from pathlib import Path

from dexaflow.client.credentials import stored_token
from dexaflow.client.rest import Client, UnavailableError
from dexaflow.client.targets import Targets
from dexaflow.workspace import layout


def connect(target: str | None) -> Client:
    """To the target with this name or URL. With none, to the workspace's Lite, as its admin."""
    if target:
        return connect_to_server(target)
    from dexaflow.workspace.running import running_lite

    root = layout.workspace_root(Path.cwd())
    if not (lite := running_lite(root)):
        raise UnavailableError(
            f"Lite is not running on {root}. Start it with `dexaflow lite`, "
            "or name a server with --target."
        )
    return Client(lite.url, lite.token, "Lite")


def connect_to_server(target: str | None) -> Client:
    """With no name, to the default target."""
    found = Targets(Path.cwd()).find(target)
    token = os.environ.get("DEXAFLOW_TOKEN", "").strip() or stored_token(found.url)
    return Client(found.url, token, found.name)
