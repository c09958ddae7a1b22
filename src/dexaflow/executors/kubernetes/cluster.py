"""The pods of one server, as the Kubernetes API has them."""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any
from uuid import UUID

import httpx2
from lightkube import ApiError, AsyncClient, ConfigError
from lightkube.generic_resource import create_namespaced_resource

from dexaflow.executors.kubernetes.pods import SERVER_LABEL, Pod, agent_of, told
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.model.pod_templates import Json

log = logging.getLogger(__name__)

_RETRY_SECONDS = 2.0
_WATCH_SECONDS = 300
_PAGE = 500
# Not the client's own models, which would drop the fields of a template that they do not know.
_Pod: Any = create_namespaced_resource("", "v1", "Pod", "pods")
_Event: Any = create_namespaced_resource("", "v1", "Event", "events")


class PassingError(UserError):
    """The same request may succeed later. It may also have taken effect."""


class _ExpiredError(PassingError):
    """The API no longer has the changes since a listing, or the listing's next page."""


class Cluster:
    def __init__(self, server: str, client: AsyncClient | None = None) -> None:
        self.pods: dict[UUID, Pod] = {}
        self.is_known = False
        """Whether they have been listed yet."""
        self._labels: dict[str, Any] = {SERVER_LABEL: server}
        self._client = client or AsyncClient()
        self._unconfirmed: set[Pod] = set()
        """Those that a listing may lack only because they are being created."""
        self._quiet_until = 0.0

    async def watch(self) -> None:
        """Keeps `pods` true. Now and then it starts afresh, since a watch can die in silence."""
        while True:
            began = time.monotonic()
            try:
                with suppress(TimeoutError, _ExpiredError), self._asking():
                    async with asyncio.timeout(_WATCH_SECONDS):
                        await self._list_and_watch()
            except UserError as error:
                log.warning("The pods cannot be watched. %s", error)
            except Exception:
                log.exception("Watching the pods failed.")
            await asyncio.sleep(max(began + _RETRY_SECONDS, self._quiet_until) - time.monotonic())

    async def create(self, pod: Pod, manifest: Json) -> None:
        """If it comes to exist in spite of an error, the watch finds it."""
        self.pods[pod.agent_id] = pod
        self._unconfirmed.add(pod)
        try:
            with self._asking():
                # `create` cannot ask for this, and without it a misspelt field is just dropped.
                strictly = {"fieldValidation": "Strict"}
                await self._client._client.request("post", obj=_Pod(manifest), params=strictly)
        except UserError:
            if pod in self._unconfirmed:
                del self.pods[pod.agent_id]
            raise
        finally:
            self._unconfirmed.discard(pod)

    async def delete(self, pod: Pod) -> None:
        try:
            with self._asking():
                await self._client.delete(_Pod, pod.name)
        except NotFoundError:
            pod.is_gone = True

    async def last_warning(self, pod: Pod, **fields: str) -> str | None:
        """Some obstacles, such as a volume that cannot be mounted, are in no status."""
        about: dict[str, Any] = {"involvedObject.name": pod.name, "type": "Warning", **fields}
        with suppress(UserError), self._asking():
            events = [event async for event in self._client.list(_Event, fields=about)]
            return told(max(events, key=lambda it: it.get("lastTimestamp") or "", default={}))
        return None

    async def close(self) -> None:
        await self._client.close()

    async def _list_and_watch(self) -> None:
        before = set(self.pods.values()) - self._unconfirmed
        listing = self._client.list(_Pod, labels=self._labels, chunk_size=_PAGE)
        for pod in before - {self._note(manifest) async for manifest in listing}:
            pod.is_gone = True
        self.is_known = True
        changes = self._client.watch(
            _Pod,
            labels=self._labels,
            resource_version=listing.resourceVersion,
            server_timeout=_WATCH_SECONDS,
        )
        async for change, manifest in changes:
            if changed := self._note(manifest):
                changed.is_gone = change == "DELETED"

    def _note(self, manifest: Json) -> Pod | None:
        if not (agent_id := agent_of(manifest)):
            return None
        pod = self.pods.setdefault(agent_id, Pod(agent_id))
        self._unconfirmed.discard(pod)
        pod.observe(manifest)
        return pod

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """The client repeats a request only with a rotated token, and heeds no Retry-After."""
        if time.monotonic() < self._quiet_until:
            raise PassingError("Kubernetes is overloaded, and has asked for a pause.")
        try:
            yield
        except httpx2.HTTPStatusError as error:
            # An error that comes as an event of a watch has no response.
            pause = error.response.headers.get("Retry-After", "") if error.response else ""
            self._quiet_until = time.monotonic() + int(pause) if pause.isdecimal() else 0
            raise _refusal(error) from None
        except (httpx2.HTTPError, ConfigError) as error:
            raise PassingError(f"Kubernetes does not answer: {error!r}") from None


def _refusal(error: httpx2.HTTPStatusError) -> UserError:
    is_event = isinstance(error, ApiError) and not error.response
    code = error.status.code if is_event else error.response.status_code  # type: ignore[attr-defined]
    message = f"Kubernetes refused: {error}"
    match code:
        case HTTPStatus.NOT_FOUND:
            return NotFoundError(message)
        case HTTPStatus.GONE:
            return _ExpiredError(message)
        case (
            HTTPStatus.BAD_REQUEST
            | HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            | HTTPStatus.UNPROCESSABLE_ENTITY
        ):
            return UserError(message)
    # Also 403, which is the answer while a quota is used up or a service account is yet to come.
    return PassingError(message)
