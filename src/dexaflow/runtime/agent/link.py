"""The agent's connection to the scheduler, made again whenever it is lost."""

import asyncio
import itertools
import logging
import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import msgpack
from websockets.asyncio.client import connect
from websockets.asyncio.connection import broadcast
from websockets.exceptions import WebSocketException

from dexaflow.model.protocol import DISMISSED, FromAgent, ToAgent
from dexaflow.runtime.agent.address import Address, Successors
from dexaflow.runtime.agent.dispatch import Agent

_FIRST_PAUSE = 0.02
_LONGEST_PAUSE = 0.5
_STANDING_BY_PAUSE = 0.1
_STEADY = 2.0
"""A connection that was hung up on sooner than this does not reset the pause."""

_encoder = msgpack.Encoder()
_decoder = msgpack.Decoder(list[ToAgent])


class _DismissedError(Exception):
    pass


async def stay_connected(
    agent: Agent, address_file: Path | None, successors_file: Path | None, lease: float
) -> None:
    """Returns when it has been cut off for `lease` seconds, is dismissed, or has been replaced."""
    if address_file and not await _until_needed(address_file):
        return
    last_heard, pause = time.monotonic(), _FIRST_PAUSE
    for attempt in itertools.count():
        if time.monotonic() - last_heard >= lease:
            logging.warning("No control plane has answered for %g s. Ending all tasks.", lease)
            return
        address = Address.read(address_file) if address_file else None
        if address and address.agent_id != agent.id:
            return
        ways = [(address.url, address.token)] if address else []
        if successors := successors_file and Successors.read(successors_file):
            ways += [(url, successors.token) for url in successors.urls]
        began = time.monotonic()
        try:
            way = ways[attempt % len(ways)] if ways else None
            if way and await _converse(agent, _connect(*way, successors_file is not None)):
                last_heard = time.monotonic()
                if last_heard - began > _STEADY:
                    pause = _FIRST_PAUSE
        except _DismissedError:
            return
        await asyncio.sleep(pause / max(len(ways), 1))
        pause = min(pause * 2, _LONGEST_PAUSE)


async def _until_needed(address_file: Path) -> bool:
    """One that stands by is given its address when its parent comes to lead, if that lives to."""
    while (address := Address.read(address_file)) and address.stands_by_for:
        if os.getppid() != address.stands_by_for:
            return False
        await asyncio.sleep(_STANDING_BY_PAUSE)
    return True


async def _converse(agent: Agent, connecting: connect) -> bool:
    """Whether the scheduler said anything before the connection ended."""
    heard = False
    with suppress(OSError, TimeoutError, WebSocketException):
        async with connecting as connection:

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
                if connection.close_code == DISMISSED:
                    raise _DismissedError
    return heard


def _connect(url: str, token: str, has_successors: bool) -> connect:
    """A scheduler that has frozen is left soon, if another may have taken its place."""
    return connect(
        url,
        additional_headers={"Authorization": f"Bearer {token}"},
        compression=None,
        max_size=None,
        proxy=None,
        open_timeout=2 if has_successors else 10,
        ping_interval=1 if has_successors else 20,
        ping_timeout=3 if has_successors else 60,
        close_timeout=1,
    )
