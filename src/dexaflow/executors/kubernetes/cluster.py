"""The pods of one server, as the Kubernetes API has them."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from uuid import UUID

import httpx2
from lightkube import ApiError, AsyncClient
from lightkube.generic_resource import create_namespaced_resource

from dexaflow.executors.kubernetes.pods import SERVER_LABEL, Json, Pod, agent_of
from dexaflow.model.errors import NotFoundError, UserError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_WATCH_SECONDS = 300
# Not the client's own model, which would drop the fields of a template that it does not know.
_Pod: Any = create_namespaced_resource("", "v1", "Pod", "pods")


class Cluster:
    def __init__(self, server: str) -> None:
        self.pods: dict[UUID, Pod] = {}
        self.is_known = False
        """Whether they have been listed yet."""
        self._labels: dict[str, Any] = {SERVER_LABEL: server}
        self._client = AsyncClient()

    async def watch(self) -> None:
        """Keeps `pods` true. Now and then it starts afresh, since a watch can die in silence."""
        while True:
            try:
                with suppress(TimeoutError), _explained():
                    async with asyncio.timeout(_WATCH_SECONDS):
                        await self._list_and_watch()
            except UserError as error:
                log.warning("The pods cannot be watched. %s", error)
                await asyncio.sleep(_RETRY_SECONDS)

    async def create(self, manifest: Json) -> None:
        with _explained():
            await self._client.create(_Pod(manifest))

    async def delete(self, pod: Pod) -> None:
        try:
            with _explained():
                await self._client.delete(_Pod, pod.name)
        except NotFoundError:
            pod.is_gone = True

    async def close(self) -> None:
        await self._client.close()

    async def _list_and_watch(self) -> None:
        before = set(self.pods.values())
        listing = self._client.list(_Pod, labels=self._labels)
        for pod in before - {self._note(manifest) async for manifest in listing}:
            pod.is_gone = True
        self.is_known = True
        changes = self._client.watch(
            _Pod, labels=self._labels, resource_version=listing.resourceVersion
        )
        async for change, manifest in changes:
            if changed := self._note(manifest):
                changed.is_gone = change == "DELETED"

    def _note(self, manifest: Json) -> Pod | None:
        if not (agent_id := agent_of(manifest)):
            return None
        pod = self.pods.setdefault(agent_id, Pod(agent_id))
        pod.observe(manifest)
        return pod


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        kind = NotFoundError if error.status.code == HTTPStatus.NOT_FOUND else UserError
        raise kind(f"Kubernetes refused: {error}") from None
    except httpx2.HTTPError as error:
        raise UserError(f"Kubernetes does not answer: {error!r}") from None
