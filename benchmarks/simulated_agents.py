"""Agents whose tasks take no time. Each sends what a small `@task` does, by the real outbox."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime
from uuid import uuid4

import uvloop
from msgspec import Raw, json, msgpack
from websockets.asyncio.client import connect
from websockets.asyncio.connection import broadcast

from dexaflow.model import protocol
from dexaflow.model.data import RETURN_KEY
from dexaflow.model.sdk.writes import SetRenderedFields, SetXCom, SucceedTask
from dexaflow.runtime.agent.outbox import Outbox
from dexaflow.runtime.agent.output import new_line

ENDLESS = "endless"
"""The Dag whose tasks start, and never end."""

_LOG = json.Encoder().encode_lines([new_line("A line of a task's log.", "info", "task")] * 6)
_FIELDS = SetRenderedFields({"templates_dict": None, "op_args": [1], "op_kwargs": {}})
_VALUE = Raw(msgpack.encode(1))
_decoder = msgpack.Decoder(list[protocol.ToAgent])


def run(url: str, token: str, agents: int, slots: int) -> None:
    async def all_of_them() -> None:
        await asyncio.gather(*(_serve(url, token, slots) for _ in range(agents)))

    uvloop.run(all_of_them())


async def _serve(url: str, token: str, slots: int) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    options = {"compression": None, "proxy": None, "ping_interval": None, "max_size": None}
    async with connect(url, additional_headers=headers, **options) as connection:

        def send(messages: Sequence[protocol.FromAgent]) -> None:
            broadcast([connection], msgpack.encode(messages))

        outbox = Outbox()
        send([protocol.Hello(agent_id=uuid4(), slots=slots, hostname="pod", unixname="agent")])
        async for data in connection:
            for message in _decoder.decode(data):
                match message:
                    case protocol.Welcome():
                        outbox.connected(send)
                    case protocol.Ack():
                        outbox.acknowledged(message)
                    case protocol.LogAck():
                        outbox.log_acknowledged(message)
                    case protocol.Start():
                        _pretend(outbox, message)


def _pretend(outbox: Outbox, start: protocol.Start) -> None:
    id, ti, now = start.execution_id, start.work.startup.ti, datetime.now(UTC)
    outbox.write(id, protocol.Started(now, pid=1))
    if ti.dag_id == ENDLESS:
        return
    assert start.work.arguments or ti.task_id.endswith("_0"), "a real task would have to ask"
    log = outbox.open_log(start.log_id, id)
    log.append(_LOG)
    log.close()
    outbox.write(id, _FIELDS)
    own = {"dag_id": ti.dag_id, "run_id": ti.run_id, "task_id": ti.task_id}
    outbox.write(id, SetXCom(**own, key=RETURN_KEY, value=_VALUE))
    outbox.write(id, SucceedTask(end_date=now), lambda _: outbox.write(id, protocol.Exited(now)))
    outbox.flush()
