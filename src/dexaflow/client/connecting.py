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
    if client := connect_if_running(target):
        return client
    raise UnavailableError(
        f"Lite is not running on {layout.workspace_root(Path.cwd())}. "
        "Start it with `dexaflow lite`, or name a server with --target."
    )


def connect_if_running(target: str | None) -> Client | None:
    """None if there is no target and no Lite, for commands that can do without."""
    if target:
        return connect_to_server(target)
    from dexaflow.workspace.running import running_lite

    lite = running_lite(layout.workspace_root(Path.cwd()))
    return Client(lite.url, lite.token, "Lite") if lite else None


def connect_to_server(target: str | None, *, is_one_of_two: bool = False) -> Client:
    """With no name, to the default target. Of two servers, DEXAFLOW_TOKEN can fit only one."""
    found = Targets(Path.cwd()).find(target)
    own = os.environ.get("DEXAFLOW_TOKEN_" + re.sub(r"\W", "_", found.name).upper())
    general, stored = os.environ.get("DEXAFLOW_TOKEN"), stored_token(found.url)
    token = own or ((stored or general) if is_one_of_two else (general or stored))
    return Client(found.url, token and token.strip(), found.name)
