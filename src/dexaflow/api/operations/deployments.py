"""Bundles, and what is deployed from them. Only a server has these, and the paths are our own."""

import asyncio
import tempfile
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Annotated

import fastapi
import msgspec
from fastapi import Response
from fastapi.responses import FileResponse
from starlette.background import BackgroundTask

from dexaflow.api.call import Call
from dexaflow.api.inputs import invalid
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json, collection
from dexaflow.deploy.bundle import MAX_PACKED_BYTES, SHORT
from dexaflow.deploy.unpacking import inspect
from dexaflow.model.access import Role
from dexaflow.model.deployment import DIGEST_PATTERN, Deployed, Outcome, Rollout
from dexaflow.model.errors import NotFoundError
from dexaflow.scheduler.deployments.bundle_cache import stored_name
from dexaflow.scheduler.leadership import NotLeaderError
from dexaflow.store import deployments
from dexaflow.store.storage import Storage

Digest = Annotated[str, fastapi.Path(pattern=DIGEST_PATTERN)]


def deployment_routes(
    storage: Storage, roll_out: Callable[[Rollout, str], Future[Outcome]]
) -> Routes:
    routes = Routes("/api/v2")
    routes.get("/deployments", Role.VIEWER)(get_deployments)
    routes.get("/deployments/{project}", Role.VIEWER)(get_deployment_history)

    @routes.post("/deployments", Role.DEPLOYER)
    async def post_rollout(call: Call) -> Outcome:
        try:
            rollout = msgspec.convert(await call.request.json(), Rollout)
        except msgspec.ValidationError as error:
            raise invalid(str(error), "body") from None
        outcome = asyncio.wrap_future(roll_out(rollout, call.user.username))
        await asyncio.wait([outcome])
        if outcome.cancelled():
            raise NotLeaderError
        return outcome.result()

    @routes.get("/bundles/{digest}", Role.DEPLOYER)
    def get_bundle(call: Call, digest: Digest) -> Json:
        if not storage.exists(stored_name(digest)):
            raise NotFoundError(f"The server has no bundle {digest[:SHORT]}.")
        return {"digest": digest}

    @routes.get("/bundles/{digest}/content", Role.DEPLOYER)
    def get_bundle_content(call: Call, digest: Digest) -> Response:
        get_bundle(call, digest)
        scratch = tempfile.TemporaryDirectory()
        storage.download(stored_name(digest), file := Path(scratch.name, "bundle.zip"))
        return FileResponse(file, background=BackgroundTask(scratch.cleanup))

    @routes.put("/bundles/{digest}/content", Role.DEPLOYER, status=204, body_limit=MAX_PACKED_BYTES)
    async def put_bundle_content(call: Call, digest: Digest) -> None:
        with tempfile.NamedTemporaryFile() as packed:
            async for block in call.request.stream():
                packed.write(block)
            packed.flush()
            await asyncio.to_thread(inspect, packed, digest)
            await asyncio.to_thread(storage.upload, stored_name(digest), Path(packed.name))

    return routes


def get_deployments(call: Call) -> Json:
    dag_ids = defaultdict(list)
    for dag in deployments.live_dags(call.tx):
        dag_ids[dag.project].append(dag.dag_id)
    current = deployments.current(call.tx).values()
    return collection("deployments", [Deployed(it, tuple(dag_ids[it.project])) for it in current])


def get_deployment_history(call: Call, project: str) -> Json:
    if not (history := deployments.history(call.tx, project)):
        raise NotFoundError(f"No project {project!r} has been deployed here.")
    return collection("versions", history)
