"""Prefect's server, with flows that are either deployed to it or simply called."""

import json
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Any

import httpx2

from benchmarks.peers.peer import Peer, Site, launch_caller
from benchmarks.workloads import ON_EVERY_SYSTEM, Outcome, Workload
from tests.support.ports import free_port

_ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


class Prefect(Peer):
    """Deployments, triggered through the REST API. Each run gets a process."""

    name = "Prefect"
    packages = ("prefect",)

    def launch(self, site: Site) -> Callable[[Workload], list[Outcome]]:
        api = _Api(site)
        site.launch("serve", "python", "flows.py")
        wanted = {workload.dag_id for workload in ON_EVERY_SYSTEM}
        site.wait_until_up("the deployments", lambda: api.deployments().keys() >= wanted)
        return partial(api.run, api.deployments())


class PrefectCalled(Prefect):
    """Flows called in a warm process, which reports to the same server."""

    def launch(self, site: Site) -> Callable[[Workload], list[Outcome]]:
        _Api(site)
        return launch_caller(site)


class _Api:
    def __init__(self, site: Site) -> None:
        port = free_port()
        url = f"http://127.0.0.1:{port}/api"
        site.environ |= {
            "PREFECT_HOME": str(site.folder / "home"),
            "PREFECT_API_URL": url,
            "PREFECT_SERVER_DATABASE_CONNECTION_URL": site.database_url.replace(
                "://", "+asyncpg://"
            ),
            "PREFECT_RUNNER_POLL_FREQUENCY": "1",  # the least; by default a run waits up to 10 s
            "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
            "DO_NOT_TRACK": "1",
        }
        site.launch("server", "prefect", "server", "start", "--host=127.0.0.1", f"--port={port}")
        self._site = site
        self._http = httpx2.Client(
            base_url=url, timeout=300, trust_env=False, headers={"Connection": "close"}
        )
        site.wait_until_up("the server", lambda: self._http.get("/health").is_success)

    def deployments(self) -> dict[str, str]:
        return {each["name"]: each["id"] for each in self._post("/deployments/filter")}

    def run(self, deployments: dict[str, str], workload: Workload) -> list[Outcome]:
        path = f"/deployments/{deployments[workload.dag_id]}/create_flow_run"
        run_ids = [self._post(path)["id"] for _ in range(workload.runs)]
        ended = [self._site.wait_for("a run", partial(self._ended, id)) for id in reversed(run_ids)]
        return [self._outcome(run, workload.task_instances) for run in ended]

    def _ended(self, run_id: str) -> Any:
        run = self._http.get(f"/flow_runs/{run_id}").raise_for_status().json()
        return run if run["state_type"] in _ENDED else None

    def _outcome(self, run: Any, tasks: int) -> Outcome:
        if run["state_type"] != "COMPLETED":
            raise RuntimeError(f"A run ended as {run['state_type']}: {run['state']['message']}")
        completed = partial(
            self._post,
            "/task_runs/count",
            flow_runs={"id": {"any_": [run["id"]]}},
            task_runs={"state": {"type": {"any_": ["COMPLETED"]}}},
        )
        # Prefect records tasks in the background, some seconds after they ran.
        self._site.wait_for("the tasks' records", lambda: completed() >= tasks, every=0.25)
        end = datetime.fromisoformat(run["end_time"])
        return Outcome(end, completed(), json.loads(run["state"]["message"]))

    def _post(self, path: str, **body: object) -> Any:
        return self._http.post(path, json=body).raise_for_status().json()
