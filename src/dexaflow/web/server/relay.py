"""Passing agents' connections on to the leader, so that an agent may call on any replica."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress

from dexaflow.model.leadership import Replica

_CONNECT_SECONDS = 2.0
_BLOCK = 256 * 1024


@asynccontextmanager
async def relaying(listener: socket.socket, leader: Replica | None) -> AsyncIterator[None]:
    """At its end the connections are cut, and their agents call again."""
    tasks: set[asyncio.Task[None]] = set()

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        tasks.add(task := asyncio.create_task(_relay(reader, writer, leader)))
        task.add_done_callback(tasks.discard)

    with closing(await asyncio.start_server(accept, sock=listener.dup())):
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()


async def _relay(
    from_agent: asyncio.StreamReader, to_agent: asyncio.StreamWriter, leader: Replica | None
) -> None:
    with closing(to_agent), suppress(OSError):
        if leader:
            connecting = asyncio.open_connection(leader.host, leader.agent_port)
            from_leader, to_leader = await asyncio.wait_for(connecting, _CONNECT_SECONDS)
            await asyncio.gather(_copy(from_agent, to_leader), _copy(from_leader, to_agent))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while (block := await reader.read(_BLOCK)) and not writer.is_closing():
            writer.write(block)
            await writer.drain()
