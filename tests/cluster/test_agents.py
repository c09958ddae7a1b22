import json
import tarfile
from uuid import UUID, uuid4

import pytest
from msgspec import msgpack
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from dexaflow.model.image import RUNTIME
from dexaflow.model.protocol import Hello
from tests.cluster.lab import (
    NAMESPACE,
    REGISTRY,
    SLOTS,
    call,
    helm,
    kubectl,
    pod_named,
    until,
    workers,
)

pytestmark = pytest.mark.cluster

DAGS = """
    import os
    import time
    from datetime import timedelta
    from importlib.resources import files

    from airflow.sdk import DAG, BaseOperator, Variable, task
    from whereabouts import WhereTrigger

    class Deferring(BaseOperator):
        def execute(self, context):
            self.defer(trigger=WhereTrigger(), method_name="resume")

        def resume(self, context, event):
            return event

    def wait(ti, params):
        print("waiting in", os.environ["POD"])
        ti.xcom_push("pod", os.environ["POD"])
        while ti.try_number == 1 and not Variable.get(params["until"], None):
            time.sleep(0.5)

    with DAG("tour", on_success_callback=lambda _: Variable.set("called_in", os.environ["POD"])):
        @task
        def look():
            return {"user": os.getuid(), "environ": dict(os.environ), "files": os.listdir()}

        @task.bash
        def shell():
            return "python -c 'import sys; print(sys.prefix)'"

        Deferring(task_id="defer") >> look() >> shell()

    with DAG("patient", params={"until": ""}):
        @task
        def after():
            edition = files("dexaflow") / "edition"
            return {"pod": os.environ["POD"], "is_upgraded": edition.is_file()}

        task(wait, retries=1, retry_delay=timedelta(0))() >> after()

    with DAG("wide", params={"until": ""}):
        for number in range(4):
            task(wait, task_id=f"wait_{number}")()

    with DAG("hungry"):
        task(lambda: len(b"x" * 2 * 1024**3), task_id="eat")()
"""
TRIGGER = """
    import os

    from airflow.triggers.base import BaseTrigger, TriggerEvent

    class WhereTrigger(BaseTrigger):
        def serialize(self):
            return "whereabouts.WhereTrigger", {}

        async def run(self):
            yield TriggerEvent(os.environ["POD"])
"""


@pytest.fixture(scope="module", autouse=True)
def bundle(author, server):
    author.write({"dags/work/dag.py": DAGS, "dags/work/whereabouts.py": TRIGGER})
    return author.json("deploy", "work", "--active")["deployments"][0]["bundle"]


def start_waiting(server, variable):
    run = server.trigger("patient", conf={"until": variable})
    pod = until(lambda: server.xcom(run, "wait", "pod"))
    until(lambda: f"waiting in {pod}" in server.log(run, "wait"))
    return run, pod


def finish_unharmed(server, run, variable):
    """Gives what the task after the waiting one saw."""
    server.set_variable(variable)
    assert server.finish(run) == "success"
    assert server.instance(run, "wait")["try_number"] == 1
    return server.xcom(run, "after")


def container_of(pod):
    return pod_named(pod)["status"]["containerStatuses"][0]


def test_tasks_triggers_and_callbacks_run_in_a_pod_without_the_servers_secrets(server, bundle):
    run = server.trigger("tour")
    assert server.finish(run) == "success"
    seen = server.xcom(run, "look")
    assert (seen["user"], "dag.py" in seen["files"]) == (50_000, True)
    assert seen["environ"]["POD"] in workers(bundle)
    assert not [name for name in seen["environ"] if "SECRET" in name or "TOKEN" in name]
    assert "postgresql" not in str(seen["environ"])
    assert server.xcom(run, "defer") in workers(bundle)
    assert server.xcom(run, "shell") == "/opt/dexaflow"
    until(lambda: server.api.get("/api/v2/variables/called_in").is_success)
    assert server.get("variables/called_in")["value"] in workers(bundle)


def test_the_pool_grows_with_the_queue_keeps_busy_pods_and_shrinks_when_idle(server, bundle):
    run = server.trigger("wide", conf={"until": "widened"})
    names = [f"wait_{number}" for number in range(2 * SLOTS)]
    pods = {until(lambda name=name: server.xcom(run, name, "pod")) for name in names}
    assert len(pods) == 2
    # Longer than a pod may be idle.
    with pytest.raises(AssertionError, match="timed out"):
        kubectl("wait", "--for=delete", "--timeout=3s", "pod", *pods)
    server.set_variable("widened")
    assert server.finish(run) == "success"
    until(lambda: len(workers(bundle)) == 1)


def test_a_task_whose_pod_is_deleted_is_told_so_and_retried(server):
    run, pod = start_waiting(server, "never")
    kubectl("delete", "pod", pod)
    assert server.finish(run) == "success"
    assert server.xcom(run, "wait", "pod") != pod
    assert f"waiting in {pod}" in server.log(run, "wait")
    assert f"The pod {pod} ended. It was deleted." in server.log(run, "wait")


def test_an_eviction_reaches_the_log(server):
    run, pod = start_waiting(server, "never")
    eviction = json.dumps(
        {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    )
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction"
    kubectl("create", "--raw", path, "-f-", input=eviction)
    assert server.finish(run) == "success"
    assert "EvictionByEvictionAPI" in server.log(run, "wait")


def test_running_out_of_memory_reaches_the_log(server):
    run = server.trigger("hungry")
    assert server.finish(run) == "failed"
    assert "out of memory" in server.log(run, "eat")


def test_a_task_whose_pod_vanishes_is_retried_once_its_lease_is_over(server):
    run, pod = start_waiting(server, "never")
    kubectl("delete", "pod", pod, "--force", "--grace-period=0")
    assert server.finish(run) == "success"
    assert "Its pod vanished" in server.log(run, "wait")


def test_a_pods_token_is_good_for_no_other_agent(author, server, bundle):
    (name,) = until(lambda: len(pool := workers(bundle)) == 1 and pool)
    service = kubectl("get", "service/dexaflow", "-o", "jsonpath={.spec.clusterIP}")
    author.write({"dags/other/dag.py": "from airflow.sdk import DAG\ndag = DAG('other')"})
    other = author.json("deploy", "other")["deployments"][0]["bundle"]
    token = pod_named(name)["spec"]["containers"][0]["env"][-1]["value"]
    stranger = pod_named(workers(other).pop())["metadata"]["annotations"]["dexaflow/agent"]

    def greet(token):
        headers = {"Authorization": f"Bearer {token}"}
        hello = Hello(agent_id=UUID(stranger), slots=1, hostname="", unixname="")
        with connect(f"ws://{service}:8081", additional_headers=headers, proxy=None) as connection:
            connection.send(msgpack.encode([hello]))
            connection.recv()

    with pytest.raises(ConnectionClosed, match="policy violation"):
        greet(token)
    with pytest.raises(InvalidStatus, match="401"):
        greet(f"{stranger}.{token.partition('.')[2]}")


def test_a_new_leader_adopts_the_pods_and_removes_orphans(server):
    run, pod = start_waiting(server, "succeeded")
    leader, orphan = until(server.leading_pod), pod_named(pod)
    notes = {"dexaflow/agent": str(uuid4()), "dexaflow/recipe": "of an earlier release"}
    orphan["metadata"] = {
        "name": "orphan",
        "labels": orphan["metadata"]["labels"],
        "annotations": orphan["metadata"]["annotations"] | notes,
    }
    orphan["spec"]["containers"][0] |= {"command": ["sleep", "999"], "args": []}
    orphan["spec"]["terminationGracePeriodSeconds"] = 1
    container = container_of(leader)["containerID"].split("//")[1]
    generation = server.health()["roster"]["generation"]

    call("ctr", "--namespace=k8s.io", "tasks", "kill", "--signal=KILL", container)
    kubectl("create", "-f-", input=json.dumps(orphan))
    # Until then the ingress may send a request to the dead replica.
    until(lambda: (status := container_of(leader))["restartCount"] and status["ready"])
    # It may be back before its lease has run out, and until then nobody leads.
    until(lambda: server.api.get("/api/v2/admin/health").is_success)
    until(lambda: server.health()["roster"]["generation"] > generation)
    server.wait_until_ready()

    assert finish_unharmed(server, run, "succeeded")["pod"] == pod
    until(lambda: "orphan" not in workers())


def test_a_run_outlasts_an_upgrade_and_a_rollback_and_goes_on_with_the_servers_runtime(
    server, tmp_path
):
    with tarfile.open(layer := tmp_path / "layer.tar", "w") as archive:
        archive.addfile(tarfile.TarInfo(f"{RUNTIME.relative_to('/')}/dexaflow/edition"))
    upgraded = call("crane", "append", "-b", server.image, "-f", layer, "-t", f"{REGISTRY}/next")
    run, pod = start_waiting(server, "upgraded")
    replicas = server.replicas()

    server.upgrade(upgraded.strip())

    assert replicas.isdisjoint(server.replicas())
    assert finish_unharmed(server, run, "upgraded")["is_upgraded"]
    until(lambda: pod not in workers())

    run, pod = start_waiting(server, "rolled_back")
    helm("rollback", "dexaflow")
    server.wait_until_ready()

    assert not finish_unharmed(server, run, "rolled_back")["is_upgraded"]
    until(lambda: pod not in workers())
