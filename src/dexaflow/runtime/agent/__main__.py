"""`python -m dexaflow.runtime.agent`: what an executor starts."""

import asyncio
import logging
import os
import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from uuid import UUID

import uvloop
from msgspec import msgpack

from dexaflow.runtime import strays
from dexaflow.runtime.agent.address import HeadStart
from dexaflow.runtime.agent.dispatch import Agent
from dexaflow.runtime.agent.link import stay_connected
from dexaflow.runtime.orders import mark_of


def main() -> None:
    parser = ArgumentParser(prog="dexaflow.runtime.agent")
    parser.add_argument("--id", type=UUID, required=True)
    parser.add_argument("--address", type=Path, required=True, help="A file with an `Address`.")
    parser.add_argument("--successors", type=Path, help="A file with `Successors`.")
    parser.add_argument("--slots", type=int, required=True)
    parser.add_argument("--lease", type=float, required=True, help="Seconds to go on alone.")
    parser.add_argument("--tethered", action="store_true", help="End when stdin is closed.")
    parser.add_argument("--no-fork", action="store_true", help="Spawn each worker.")
    parser.add_argument("--head-start", type=int, help="The size of a `HeadStart` on stdin.")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    try:
        uvloop.run(_run(arguments))
    except Exception:
        logging.exception("The agent failed.")
    finally:
        strays.kill_marked(mark_of(arguments.id), descendants=True)
        os._exit(0)


async def _run(arguments: Namespace) -> None:
    loop = asyncio.get_running_loop()
    agent = Agent(arguments.id, arguments.slots, sys.platform == "linux" and not arguments.no_fork)
    if size := arguments.head_start:
        message = sys.stdin.buffer.read(size)
        if first := msgpack.decode(message, type=HeadStart | None):
            agent.prepare(first)
    connection = asyncio.create_task(
        stay_connected(agent, arguments.address, arguments.successors, arguments.lease)
    )
    ending = asyncio.Event()
    connection.add_done_callback(lambda _: ending.set())
    loop.add_signal_handler(signal.SIGTERM, ending.set)
    if arguments.tethered:
        loop.add_reader(0, ending.set)
    await ending.wait()
    loop.remove_reader(0)
    await agent.shut_down()
    connection.cancel()
    with suppress(asyncio.CancelledError):
        await connection


if __name__ == "__main__":
    main()
