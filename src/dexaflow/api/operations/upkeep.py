"""Looking after the store, and moving in. The paths are our own."""

from functools import partial
from typing import Annotated, Any, Literal

import msgspec
from fastapi import Body as InBody

from dexaflow.api.call import Call
from dexaflow.api.inputs import Body, Moment, invalid
from dexaflow.api.routing import Routes
from dexaflow.api.views import Json
from dexaflow.model.access import Role
from dexaflow.model.data import Connection, Variable, XCom
from dexaflow.model.history import AdoptRun, PastRun, ResumeSchedule
from dexaflow.model.retention import Cleaned
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.retention import clean_portion
from dexaflow.store import retention, rotation

routes = Routes("/api/v2/admin")

_LARGEST_RUN = 256 << 20

RunInBody = Annotated[dict[str, Any], InBody()]


class CleanBody(Body):
    before: Moment
    dry_run: bool = True


@routes.post("/clean", Role.ADMIN)
def clean_history(call: Call, body: CleanBody) -> Cleaned:
    """Removes one portion, and is repeated until that is empty. A dry run counts it all."""
    if body.dry_run:
        bundles = call.services.clean_bundles(body.before, True)
        return retention.count_expired(call.tx, body.before) + bundles
    portion = call.unaudited(partial(clean_portion, before=body.before))
    # Bundles come last, since runs keep theirs.
    cleaned = portion.finish(call.services.logs) or call.services.clean_bundles(body.before, False)
    if not cleaned:
        call.edit(lambda _: None)  # one entry in the audit log for all the portions
    return cleaned


@routes.post("/rotate-key", Role.ADMIN)
def rotate_key(call: Call) -> Json:
    return {"secrets": call.edit(lambda batch: rotation.reencrypt(batch.transaction))}


@routes.post("/reveal/{plural}", Role.ADMIN)
def reveal_secrets(
    call: Call, plural: Literal["variables", "connections"], name: str | None = None
) -> list[Any]:
    """Unmasked, once the audit log has it."""
    kind: Any = Variable if plural == "variables" else Connection
    call.edit(lambda _: None)
    if name is None:
        return sorted(call.tx.all(kind), key=lambda record: msgspec.structs.astuple(record)[0])
    return [found] if (found := call.tx.get(kind, name)) else []


@routes.post("/import/run", Role.ADMIN, status=204, body_limit=_LARGEST_RUN)
def import_run(call: Call, body: RunInBody) -> None:
    past = _past_run(call, body)
    values = [
        {key: msgspec.msgpack.encode(value) for key, value in instance.xcoms.items()}
        for instance in past.instances
    ]

    def adopt(batch: Batch) -> None:
        for instance, xcoms in zip(batch.command(AdoptRun(past)), values, strict=True):
            for key, value in xcoms.items():
                batch.save(XCom(try_id=instance.id, key=key, value=value, at=instance.updated_at))

    call.edit(adopt)


@routes.post("/import/schedule", Role.ADMIN, status=204)
def import_schedule(call: Call, body: RunInBody) -> None:
    """Takes the last run that the other scheduler made."""
    call.submit(ResumeSchedule(_past_run(call, body)))


def _past_run(call: Call, body: dict[str, Any]) -> PastRun:
    try:
        past = msgspec.convert(body, PastRun)
    except msgspec.ValidationError as error:
        raise invalid(str(error), "body") from None
    # The audit log gets its name, and none of its XComs.
    call.request.parsed = {"dag_id": past.dag_id, "dag_run_id": past.dag_run_id}
    return past
