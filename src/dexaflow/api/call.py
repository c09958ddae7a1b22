"""One request, with all that its operation works with."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from datetime import UTC, datetime
from typing import Any, TypeVar
from uuid import UUID

import msgspec
from starlette.background import BackgroundTasks

from dexaflow.api.inputs import JsonRequest
from dexaflow.api.masking import masked
from dexaflow.api.queries import parse_query
from dexaflow.api.services import Services
from dexaflow.model.access import AuditEntry, User
from dexaflow.model.dag import Version
from dexaflow.model.events import Event
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.loop import Pulse
from dexaflow.store import StoreError, Transaction
from dexaflow.store.browse.listing import Listing, Page, Query

T = TypeVar("T")

_SCHEDULER_TIMEOUT = 60
_NEVER_AUDITED = ("password", "value", "val", "extra", "content")
"""Whatever the settings say: the secrets of users, Variables, Connections, XComs and files."""
_LONGEST_EXTRA = 10_000


class Call:
    """Its methods block, so an `async` operation uses them through `routing.in_thread`."""

    user: User
    """Not set for a public operation."""

    def __init__(
        self, services: Services, request: JsonRequest, name: str, parameters: Collection[str]
    ) -> None:
        self.services = services
        self.settings = services.settings
        self.request = request
        self.try_id: UUID | None = None
        """The try that the request is about, for the audit log."""
        self.afterwards = BackgroundTasks()
        """What is done once the answer has been sent."""
        self._name = name
        self._parameters = parameters
        self._open = ExitStack()
        self._tx: Transaction | None = None
        self._audited = False

    @property
    def tx(self) -> Transaction:
        """For reading. A change goes through `submit` or `edit`."""
        if self._tx is None:
            self._tx = self._open.enter_context(self.services.store.transaction())
        return self._tx

    def release(self) -> None:
        self._tx = None
        self._open.close()

    def query(self, listing: Listing[Any], **fixed: Any) -> Query:
        """What the query string asks of a listing, within the filters that the operation fixes."""
        given = self.request.query_params
        return parse_query(listing, given, self.settings, handled=self._parameters, fixed=fixed)

    def page(self, listing: Listing[T], **fixed: Any) -> Page[T]:
        return listing.page(self.tx, self.query(listing, **fixed))

    def versions(self, ids: Iterable[UUID]) -> dict[UUID, Version]:
        return self.services.versions.get(self.tx, ids)

    def version(self, id: UUID) -> Version:
        return self.versions([id])[id]

    def ask(self, command: Event[T]) -> T:
        """A command that changes nothing, such as a dry run."""
        return self._outcome(self.services.scheduler.submit(command).result)

    def pulse(self) -> Pulse:
        return self._outcome(self.services.scheduler.pulse().result)

    def unaudited(self, change: Callable[[Batch], T]) -> T:
        """One of many steps, of which only the last goes through `edit`."""
        return self._outcome(self.services.scheduler.edit(change).result)

    def submit(self, command: Event[T]) -> T:
        return self.edit(lambda batch: batch.command(command))

    def edit(self, change: Callable[[Batch], T]) -> T:
        """Runs on the scheduler's thread, and commits together with its entry in the audit log."""
        entry = None if self._audited else self.audit_entry()

        def audited(batch: Batch) -> T:
            # A copy, since the engine goes on changing its records.
            answer = deepcopy(change(batch))
            if entry:
                batch.save(entry)
            return answer

        answer = self._outcome(self.services.scheduler.edit(audited).result)
        self._audited = True
        return answer

    def remove_logs(self, log_ids: Sequence[UUID]) -> None:
        """Of what has just been deleted."""

        def remove() -> None:
            for log_id in log_ids:
                self.services.logs.delete(log_id)

        self.afterwards.add_task(remove)

    def audit_entry(self) -> AuditEntry:
        request, now = self.request, datetime.now(UTC)
        body = request.parsed if isinstance(request.parsed, dict) else {}
        asked = {**request.query_params, **request.path_params, **body}
        names = {key: str(asked.pop(key) or "~") for key in _SUBJECTS if key in asked}
        dag_id, run_id, task_id = (_named(names.get(key)) for key in _SUBJECTS)
        extra = masked(asked, self.settings, _NEVER_AUDITED) | {"method": request.method}
        return AuditEntry(
            id=self.services.ids.new(now),
            at=now,
            event=self._name,
            owner=self.user.username,
            dag_id=dag_id,
            run_id=run_id,
            task_id=task_id,
            try_id=self.try_id,
            extra=_shortened(extra),
        )

    def _outcome(self, result: Callable[[float], T]) -> T:
        # The scheduler needs a connection too, and may be waiting for this one.
        self.release()
        try:
            return result(_SCHEDULER_TIMEOUT)
        except TimeoutError:
            raise StoreError(
                f"The scheduler has not answered in {_SCHEDULER_TIMEOUT} s. "
                "A change may still take effect."
            ) from None


_SUBJECTS = ("dag_id", "dag_run_id", "task_id")


def _named(name: str | None) -> str | None:
    return None if name == "~" else name and name[:250]


def _shortened(extra: dict[str, Any]) -> str:
    text = msgspec.json.encode(extra).decode()
    if len(text) <= _LONGEST_EXTRA:
        return text
    return msgspec.json.encode({"truncated": text[:_LONGEST_EXTRA]}).decode()
