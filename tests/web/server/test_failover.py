"""Two replicas under load, on PostgreSQL, and what may befall them.

No task here may retry, so a run succeeds only if a fault has cost it no try. Each task notes its
start in a file, which shows any that ran twice. `python -m benchmarks` times the take-over.
"""

import signal
from collections import Counter
from contextlib import contextmanager

import pytest

from tests.support.postgres import throwaway_postgres
from tests.support.server import Author, cluster
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

DAGS = """
    import os, time
    from airflow.sdk import DAG, chain, task

    FOLDER = os.environ["TEST_FOLDER"]

    def note(word):
        with open(f"{FOLDER}/starts", "a") as starts:
            starts.write(f"{word}\\n")

    def wait_for(name):
        while not os.path.exists(f"{FOLDER}/{name}"):
            time.sleep(0.1)

    @task
    def step(ti, run_id):
        note(f"{run_id}/{ti.task_id}")
        print("stepping")
        time.sleep(0.1)

    @task
    def long(run_id):
        note(f"{run_id}/long")
        wait_for(run_id)
        return "VERSION"

    @task(retries=1, retry_delay=0)
    def exclusive(ti):
        import fcntl
        with open(f"{FOLDER}/lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            note(f"exclusive/{ti.try_number}")
            if ti.try_number == 1:
                wait_for("never")

    with DAG("steps"):
        chain(*[step() for _ in range(8)])
    with DAG("long"):
        long() >> task(task_id="after")(lambda: "VERSION")()
    with DAG("exclusive"):
        exclusive()
"""


class Pair:
    def __init__(self, replicas, postgres):
        self.postgres, self.folder = postgres, replicas.folder
        self.replicas = [replicas.start(), replicas.start()]
        self.author = Author(self.folder)
        self.deploy("first")

    def deploy(self, version):
        """Through the follower."""
        self.author.write({"dags/load/dag.py": DAGS.replace("VERSION", version)})
        follower = self.roles()[1]
        self.author.ok("deploy", "--target", follower.url, DEXAFLOW_TOKEN=follower.token)

    def roles(self):
        """The leader and the follower."""

        def settled():
            answer = self.replicas[0].api.get("/api/v2/admin/health")
            return answer.is_success and len(answer.json()["roster"]["replicas"]) == 2 and answer

        port = eventually(settled).json()["roster"]["leader"]["port"]
        return sorted(self.replicas, key=lambda replica: not replica.url.endswith(f":{port}"))

    def starts(self):
        file = self.folder / "starts"
        return Counter(file.read_text().split() if file.exists() else [])

    @contextmanager
    def under_load(self, name):
        """Gives the leader and the follower, through which all requests go."""
        leader, follower = self.roles()
        self.deploy(f"before {name}")
        long = follower.trigger("long", dag_run_id=name)
        eventually(lambda: self.starts()[f"{name}/long"])
        self.deploy(f"after {name}")
        runs = [follower.trigger("steps", dag_run_id=f"{name}-{n}") for n in range(6)]
        eventually(lambda: self.starts()[f"{name}-0/step__1"])
        yield leader, follower

        def trigger():
            body = {"dag_run_id": f"{name}-late", "logical_date": None}
            status = follower.api.post("/api/v2/dags/steps/dagRuns", json=body).status_code
            assert status in (200, 409, 503)
            return status != 503

        eventually(trigger)
        runs.append(f"dags/steps/dagRuns/{name}-late")
        assert [follower.finish(run) for run in runs] == ["success"] * 7
        (self.folder / name).touch()
        assert follower.finish(long) == "success"
        after = follower.get(f"{long}/taskInstances/after/xcomEntries/return_value")
        assert after["value"] == f"before {name}"
        assert "stepping" in follower.log(runs[0], "step__1")
        starts = [count for word, count in self.starts().items() if word.startswith(name)]
        assert starts == [1] * (7 * 8 + 1)
        eventually(lambda: follower.health()["agents"] == 1)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    environ = {"TEST_FOLDER": str(folder), "DEXAFLOW_AGENT_LEASE_SECONDS": "20"}
    with (
        throwaway_postgres() as postgres,
        cluster(folder, postgres.create_database(), **environ) as replicas,
    ):
        yield Pair(replicas, postgres)


def test_the_leader_is_killed(pair):
    with pair.under_load("killed") as (leader, follower):
        leader.process.kill()
        assert follower.get("dags/steps")["dag_id"] == "steps"
    eventually(lambda: not leader.processes())
    leader.start()
    assert pair.roles() == [follower, leader]


def test_the_leader_freezes_past_its_lease_and_wakes(pair):
    with pair.under_load("frozen") as (leader, follower):
        leader.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: pair.starts()["frozen-0/step__7"])
        finally:
            leader.process.send_signal(signal.SIGCONT)
    assert pair.roles() == [follower, leader]
    assert leader.finish(leader.trigger("steps")) == "success"


def test_postgresql_restarts(pair):
    with pair.under_load("restart"):
        pair.postgres.restart()


def test_postgresql_is_away_for_longer_than_the_lease(pair):
    with pair.under_load("outage") as (leader, _):
        ended = leader.output.count("lease has run out")
        pair.postgres.stop()
        eventually(lambda: leader.output.count("lease has run out") > ended)
        pair.postgres.start()


def test_the_leader_is_stopped_for_an_upgrade(pair):
    with pair.under_load("upgrade") as (leader, _):
        assert leader.stop() == 0
    leader.start()


def test_the_leader_dies_with_its_agent_and_its_task_is_killed_before_the_retry(pair):
    leader, follower = pair.roles()
    run = follower.trigger("exclusive")
    eventually(lambda: pair.starts()["exclusive/1"])
    [agent] = [it for it in leader.processes() if "dexaflow.runtime.agent" in it.cmdline()]
    leader.process.kill()
    agent.kill()
    assert follower.finish(run) == "success"
    assert pair.starts()["exclusive/2"] == 1
    assert "died with the replica" in follower.log(run, "exclusive")
    leader.start()


def test_an_agent_that_is_cut_off_ends_its_tasks_by_itself(pair):
    leader, follower = pair.roles()
    (pair.folder / "starts").unlink(missing_ok=True)
    run = follower.trigger("exclusive")
    eventually(lambda: pair.starts()["exclusive/1"])
    assert follower.stop() == 0
    leader.process.kill()
    eventually(lambda: not leader.processes())
    assert leader.start().finish(run) == "success"
    follower.start()


def test_a_replica_with_another_key_neither_starts_nor_takes_the_lead(postgres, tmp_path):
    with cluster(tmp_path, postgres.create_database()) as replicas:
        leader = replicas.start()
        replicas.environ = replicas.environ | {"DEXAFLOW_SECRET_KEY": "another key" * 3}
        early = replicas.start()
        leader.send("POST", "variables", {"key": "currency", "value": "CHF"})

        late = early.command("server", "--port", "0")
        assert (late.returncode, "encrypted with another key" in late.stderr) == (1, True)
        assert "is running" in early.command("db", "forget-secrets", "--server", "--yes").stderr
        leader.kill()
        assert early.process.wait(60) == 1
