"""`python -m dexaflow.runtime.agent.in_pod`: the agent as a pod's first process."""

import asyncio
import logging
import os
import signal
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from importlib import metadata
from pathlib import Path
from uuid import UUID

import uvloop
from msgspec import structs

from dexaflow.model.codebase import Codebase
from dexaflow.runtime.agent.address import Successors
from dexaflow.runtime.agent.dispatch import Agent
from dexaflow.runtime.agent.link import stay_connected


class _PodAgent(Agent):
    def _serve(self, codebase: Codebase) -> None:
        """Only the pod knows what its image and its template have set."""
        super()._serve(structs.replace(codebase, environ=os.environ | codebase.environ))


def main() -> None:
    parser = ArgumentParser(prog="dexaflow.runtime.agent.in_pod")
    parser.add_argument("--id", type=UUID, required=True)
    parser.add_argument("--url", required=True, help="Of any replica's agent port.")
    parser.add_argument("--slots", type=int, required=True)
    parser.add_argument("--lease", type=float, required=True, help="Seconds to go on alone.")
    parser.add_argument("--sdk", required=True, help="The server's version of the Task SDK.")
    arguments = parser.parse_args()
    # This code is the server's, and patches the image's SDK. The exit's message reaches the logs.
    if (sdk := metadata.version("apache-airflow-task-sdk")) != arguments.sdk:
        sys.exit(
            f"This image has Airflow's Task SDK {sdk}, and the server has {arguments.sdk}. "
            "With the server's version of Dexaflow, run `dexaflow deploy --all --rebuild`."
        )
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    with tempfile.TemporaryDirectory() as folder:
        uvloop.run(_run(arguments, Path(folder)))


async def _run(arguments: Namespace, folder: Path) -> None:
    agent = _PodAgent(arguments.id, arguments.slots, can_fork=True)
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
