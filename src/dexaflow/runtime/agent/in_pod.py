"""`python -m dexaflow.runtime.agent.in_pod`: the agent as a pod's first process."""

import asyncio
import logging
import os
import signal
import tempfile
from argparse import ArgumentParser, Namespace
from pathlib import Path
from uuid import UUID

import uvloop
from msgspec import json, structs

from dexaflow.model.codebase import Codebase
from dexaflow.model.overrides import PodShape
from dexaflow.model.protocol import Hello
from dexaflow.runtime.agent.address import Successors
from dexaflow.runtime.agent.dispatch import Agent
from dexaflow.runtime.agent.link import stay_connected


class _PodAgent(Agent):
    def __init__(self, agent_id: UUID, slots: int, shape: PodShape | None) -> None:
        super().__init__(agent_id, slots, can_fork=True)
        self._shape = shape

    def hello(self) -> Hello:
        return structs.replace(super().hello(), pod=self._shape)

    def _serve(self, codebase: Codebase) -> None:
        """Only the pod knows what its image and its template have set."""
        super()._serve(structs.replace(codebase, environ=os.environ | codebase.environ))


def main() -> None:
    parser = ArgumentParser(prog="dexaflow.runtime.agent.in_pod")
    parser.add_argument("--id", type=UUID, required=True)
    parser.add_argument("--url", required=True, help="Of any replica's agent port.")
    parser.add_argument("--slots", type=int, required=True)
    parser.add_argument("--lease", type=float, required=True, help="Seconds to go on alone.")
    parser.add_argument("--shape", required=True, help="A `PodShape` as JSON, or null.")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(_run(parser.parse_args(), Path(folder)))


async def _run(arguments: Namespace, folder: Path) -> None:
    shape = json.decode(arguments.shape, type=PodShape | None)
    agent = _PodAgent(arguments.id, arguments.slots, shape)
    replicas = folder / "replicas.json"
    Successors((arguments.url,), os.environ.pop("DEXAFLOW_AGENT_TOKEN")).write(replicas)
    connection = asyncio.create_task(stay_connected(agent, None, replicas, arguments.lease))
    # It hangs up first. The leader then gives its tasks the cause, which only Kubernetes knows.
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, connection.cancel)
    await asyncio.wait([connection])
    await agent.shut_down()
    if not connection.cancelled():
        connection.result()


if __name__ == "__main__":
    main()
