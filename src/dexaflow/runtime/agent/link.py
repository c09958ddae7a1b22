"""The agent's connection to the scheduler, made again whenever it is lost."""

import asyncio
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack
from websockets.asyncio.client import connect
from websockets.asyncio.connection import broadcast
from websockets.exceptions import WebSocketException

from dexaflow.model.protocol import FromAgent, ToAgent
from dexaflow.runtime.agent.address import Address
from dexaflow.runtime.agent.dispatch import Agent

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5
_STEADY = 2.0
"""A connection that was hung up on sooner than this does not reset the pause."""

_encoder = msgpack.Encoder()
_decoder = msgpack.Decoder(list[ToAgent])


async def stay_connected(agent: Agent, address_file: Path, lease: float) -> None:
    """Returns when it has been cut off for `lease` seconds, or another agent has its place."""
    last_heard, pause = time.monotonic(), _FIRST_PAUSE
    while time.monotonic() - last_heard < lease:
        address = Address.read(address_file)
        if address and address.agent_id != agent.id:
            return
        began = time.monotonic()
        if address and await _converse(agent, address):
            last_heard = time.monotonic()
            if last_heard - began > _STEADY:
                pause = _FIRST_PAUSE
        await asyncio.sleep(pause)
        pause = min(pause * 2, _LONGEST_PAUSE)
    logging.warning("No control plane has answered for %g s. Ending all tasks.", lease)


async def _converse(agent: Agent, address: Address) -> bool:
    """Whether the scheduler said anything before the connection ended."""
    heard = False
    with suppress(OSError, TimeoutError, WebSocketException):
        async with _connect(address) as connection:

            def send(messages: Sequence[FromAgent]) -> None:
                # Unlike `connection.send`, this does not wait. The outbox bounds what is sent.
                broadcast([connection], _encoder.encode(messages))

            send([agent.hello()])
            try:
                async for data in connection:
                    assert isinstance(data, bytes)
                    heard = True
                    agent.receive(_decoder.decode(data), send)
            finally:
                agent.outbox.disconnected()
    return heard


def _connect(address: Address) -> connect:
    return connect(
        address.url,
        additional_headers={"Authorization": f"Bearer {address.token}"},
        compression=None,
        max_size=None,
        proxy=None,
        ping_timeout=60,
        close_timeout=1,
    )
