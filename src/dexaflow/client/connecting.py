"""From a command's `--target` to a client that is logged in."""

import os
import re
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


def connect_to_server(target: str | None, *, is_one_of_two: bool = False) -> Client:
    """With no name, to the default target. Of two servers, DEXAFLOW_TOKEN can fit only one."""
    found = Targets(Path.cwd()).find(target)
    own = os.environ.get("DEXAFLOW_TOKEN_" + re.sub(r"\W", "_", found.name).upper())
    general, stored = os.environ.get("DEXAFLOW_TOKEN"), stored_token(found.url)
    token = own or ((stored or general) if is_one_of_two else (general or stored))
    return Client(found.url, token and token.strip(), found.name)
