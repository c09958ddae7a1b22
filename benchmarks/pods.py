"""The chain of 30 on Kubernetes, in a warm pod and with a pod for each task.

scripts/test-cluster --run .venv/bin/python -m benchmarks.pods
"""

import json
import tempfile
from argparse import ArgumentParser
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, timed
from tests.cluster.lab import Release, author_for, installed

STEPS = 30
# A task's own pod goes on to the next task that asks for the very same, so no two do.
A_POD_EACH = {
    "tasks": {
        f"step_{step}": {"resources": {"requests": {"memory": f"{100 + step}Mi"}}}
        for step in range(STEPS)
    }
}


def chain(server: Release, pods: int) -> float:
    start = datetime.now(UTC)
    run = server.trigger("chain")
    state = server.finish(run, timeout=3600)
    instances = server.get(f"{run}/taskInstances", limit=STEPS)["task_instances"]
    used = len({instance["hostname"] for instance in instances})
    if (state, used) != ("success", pods):
        raise RuntimeError(f"The chain ended as {state} in {used} pods, of {pods} expected.")
    return (datetime.fromisoformat(server.get(run)["end_date"]) - start).total_seconds()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5, help="of the run in a warm pod")
    parser.add_argument("--slow-repeats", type=int, default=1, help="of the run with 30 pods")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory(prefix="benchmark-") as folder,
        installed(Path(folder), durable=True) as server,
    ):
        author = author_for(Path(folder), server, workers={"slots": 8})
        source = (Path(__file__).parent / "dags" / "chain.py").read_text()

        def deploy(config: object) -> None:
            author.write({"dags/chain/dag.py": source})
            author.write({"dags/chain/dexaflow.yaml": json.dumps(config)})
            author.ok("deploy", "chain", "--active")

        deploy({})
        warm = timed("In a warm pod", partial(chain, server, 1), arguments.repeats)
        print(f"{warm.title}: {warm}", flush=True)
        deploy(A_POD_EACH)
        samples = [chain(server, STEPS) for _ in range(arguments.slow_repeats)]
        cold = Figure("With a pod for each task", "s", samples)
        print(f"{cold.title}: {cold}\nRatio: {cold.value / warm.value:.0f}x")


if __name__ == "__main__":
    main()
