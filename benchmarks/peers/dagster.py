"""Dagster's web server, daemon and code server, with runs launched through GraphQL."""

import pickle
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from typing import Any

import httpx2

from benchmarks.peers.peer import Peer, Site
from benchmarks.systems import Program
from benchmarks.workloads import Outcome, Workload
from tests.support.ports import free_port

_JOBS = "{ repositoriesOrError { ... on RepositoryConnection { nodes { jobs { name } } } } }"
_LAUNCH = """mutation($job: String!) {
  launchRun(executionParams: {selector: {
    repositoryLocationName: "jobs", repositoryName: "__repository__", jobName: $job
  }}) { __typename ... on LaunchRunSuccess { run { id } } }
}"""
_STATUS = "query($id: ID!) { runOrError(runId: $id) { ... on Run { id status endTime } } }"
_STEPS = """query($id: ID!) {
  runOrError(runId: $id) { ... on Run { stats { ... on RunStatsSnapshot { stepsSucceeded } } } }
}"""
_ENDED = ("SUCCESS", "FAILURE", "CANCELED")


class Dagster(Peer):
    name = "Dagster"
    packages = ("dagster", "dagster-webserver", "dagster-postgres")

    def launch(self, site: Site) -> Callable[[Workload], list[Outcome]]:
        port, code_port = free_port(), free_port()
        site.environ |= {
            "DAGSTER_HOME": str(site.folder),
            "DAGSTER_POSTGRES_URL": site.database_url.replace("://", "+psycopg2://"),
            "DAGSTER_CODE_PORT": str(code_port),
            "DAGSTER_DISABLE_TELEMETRY": "1",
            "DAGSTER_GRPC_TIMEOUT_SECONDS": "600",  # or a busy machine fails runs as they begin
        }
        Program(site.programs / "dagster", site.environ, site.folder)("instance", "migrate")
        code = ("api", "grpc", "--module-name=jobs", "--host=127.0.0.1", f"--port={code_port}")
        site.launch("code", "dagster", *code)
        site.launch("daemon", "dagster-daemon", "run")
        site.launch("webserver", "dagster-webserver", "--host=127.0.0.1", f"--port={port}")
        api = _Api(site, port)
        site.wait_until_up("the jobs", lambda: api.ask(_JOBS).get("nodes"))
        return api.run


class _Api:
    def __init__(self, site: Site, port: int) -> None:
        self._site = site
        self._url = f"http://127.0.0.1:{port}/graphql"
        self._http = httpx2.Client(timeout=300, trust_env=False, headers={"Connection": "close"})

    def run(self, workload: Workload) -> list[Outcome]:
        launch = partial(self.ask, _LAUNCH, job=workload.dag_id)
        run_ids = [launch()["run"]["id"] for _ in range(workload.runs)]
        ended = [self._site.wait_for("a run", partial(self._ended, id)) for id in reversed(run_ids)]
        return [self._outcome(run, workload) for run in ended]

    def ask(self, query: str, **variables: str) -> Any:
        response = self._http.post(self._url, json={"query": query, "variables": variables})
        if response.is_error or response.json().get("errors"):
            raise RuntimeError(f"Dagster answered {response.status_code}: {response.text}")
        [answer] = response.json()["data"].values()
        return answer

    def _ended(self, run_id: str) -> Any:
        run = self.ask(_STATUS, id=run_id)
        return run if run["status"] in _ENDED else None

    def _outcome(self, run: Any, workload: Workload) -> Outcome:
        if run["status"] != "SUCCESS":
            raise RuntimeError(f"A run of {workload.dag_id} ended as {run['status']}.")
        steps = self.ask(_STEPS, id=run["id"])["stats"]["stepsSucceeded"]
        output = self._site.folder / f"storage/{run['id']}/{workload.result_task}/result"
        end = datetime.fromtimestamp(run["endTime"], UTC)
        return Outcome(end, steps, pickle.loads(output.read_bytes()))
