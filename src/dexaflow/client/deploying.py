"""What a server has deployed, and changing that."""

import os
import shutil
import tempfile
from collections.abc import Callable
from typing import IO

from msgspec import convert

from dexaflow.client.rest import Client, locate
from dexaflow.model.deployment import Deployed, Deployment, Outcome, Rollout
from dexaflow.model.errors import NotFoundError

_CONTENT = "/api/v2/bundles/{}/content"


def deployed(client: Client) -> dict[str, Deployed]:
    """By project."""
    try:
        listed = client.get("/api/v2/deployments")["deployments"]
    except NotFoundError:
        raise NotFoundError(
            f"{client.url} takes no deploys: it is not a `dexaflow server`. "
            "Lite runs a workspace's files where they lie."
        ) from None
    return {it.version.project: it for it in convert(listed, list[Deployed])}


def history(client: Client, name: str) -> list[Deployment]:
    """Of the project with this name, or with a Dag of this id. The latest comes first."""
    projects = deployed(client)
    if name not in projects:
        name = next((project for project, it in projects.items() if name in it.dag_ids), name)
    return convert(client.get("/api/v2/deployments/{}", name)["versions"], list[Deployment])


def upload(client: Client, digest: str, write: Callable[[IO[bytes]], None]) -> None:
    """`write` is called only if the server lacks the bundle."""
    try:
        client.get("/api/v2/bundles/{}", digest)
    except NotFoundError:
        with tempfile.TemporaryFile() as packed:
            write(packed)
            size = packed.seek(0, os.SEEK_END)
            packed.seek(0)
            headers = {"Content-Type": "application/zip", "Content-Length": str(size)}
            with client.open("PUT", locate(_CONTENT, digest), packed, headers):
                pass


def download(client: Client, digest: str, into: IO[bytes]) -> None:
    with client.open("GET", locate(_CONTENT, digest)) as response:
        shutil.copyfileobj(response, into)


def roll_out(client: Client, rollout: Rollout, on_progress: Callable[[str], None]) -> Outcome:
    """An environment may take minutes to build, which no proxy would let one request last."""
    last = None
    while True:
        outcome = convert(client.post("/api/v2/deployments", body=rollout), Outcome)
        if outcome.progress is None:
            return outcome
        if outcome.progress != last:
            on_progress(last := outcome.progress)
