import json
from uuid import UUID, uuid4

import pytest
from msgspec import msgpack
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from dexaflow.model.protocol import Hello
from tests.cluster.lab import SLOTS, kubectl, workers
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

DAGS = """
    import os
    import time
    from datetime import timedelta

    from airflow.providers.standard.sensors.time_delta import TimeDeltaSensor
    from airflow.sdk import DAG, Variable, task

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

        pause = TimeDeltaSensor(task_id="pause", delta=timedelta(seconds=8), deferrable=True)
        pause >> look() >> shell()

    with DAG("patient", params={"until": ""}):
        task(wait, retries=1, retry_delay=timedelta(0))()

    with DAG("wide", params={"until": ""}):
        for number in range(4):
            task(wait, task_id=f"wait_{number}")()

    with DAG("hungry"):
        task(lambda: len(b"x" * 2 * 1024**3), task_id="eat")()
"""


@pytest.fixture(scope="module", autouse=True)
def bundle(author, server):
    author.write({"dags/work/dag.py": DAGS})
    return author.json("deploy", "work", "--active")["deployments"][0]["bundle"]


def start_waiting(server, until):
    run = server.trigger("patient", conf={"until": until})
    pod = eventually(lambda: server.xcom(run, "wait", "pod"))
    eventually(lambda: f"waiting in {pod}" in server.log(run, "wait"))
    return run, pod


def pod_named(name):
    return json.loads(kubectl("get", "pod", name, "-o", "json"))


def test_tasks_triggers_and_callbacks_run_in_a_pod_without_the_servers_secrets(server, bundle):
    run = server.trigger("tour")
    assert server.finish(run) == "success"
    seen = server.xcom(run, "look")
    assert (seen["user"], "dag.py" in seen["files"]) == (50_000, True)
    assert seen["environ"]["POD"] in workers(bundle)
    assert not [name for name in seen["environ"] if "SECRET" in name or "TOKEN" in name]
    assert "postgresql" not in str(seen["environ"])
    assert server.xcom(run, "shell") == "/opt/dexaflow"
    eventually(lambda: server.api.get("/api/v2/variables/called_in").is_success)
    assert server.get("variables/called_in")["value"] in workers(bundle)


def test_the_pool_grows_with_the_queue_keeps_busy_pods_and_shrinks_when_idle(server, bundle):
    run = server.trigger("wide", conf={"until": "widened"})
    names = [f"wait_{number}" for number in range(2 * SLOTS)]
    pods = {eventually(lambda name=name: server.xcom(run, name, "pod")) for name in names}
    assert len(pods) == 2
    # Longer than a pod may be idle.
    with pytest.raises(AssertionError, match="timed out"):
        kubectl("wait", "--for=delete", "--timeout=3s", "pod", *pods)
    server.set_variable("widened")
    assert server.finish(run) == "success"
    eventually(lambda: len(workers(bundle)) == 1)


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
    path = f"/api/v1/namespaces/default/pods/{pod}/eviction"
    kubectl("create", "--raw", path, "-f-", input=eviction)
    assert server.finish(run) == "success"
    assert "EvictionByEvictionAPI" in server.log(run, "wait")


def test_running_out_of_memory_reaches_the_log(server):
    run = server.trigger("hungry")
    assert server.finish(run) == "failed"
    assert "out of memory" in server.log(run, "eat")


def test_a_task_whose_pod_cannot_be_placed_fails_with_the_cause(server, bundle):
    kubectl("cordon", "lab")
    try:
        kubectl("delete", "pod", *workers(bundle))
        run = server.trigger("hungry")
        assert server.finish(run) == "failed"
    finally:
        kubectl("uncordon", "lab")
    assert "1 node(s) were unschedulable" in server.log(run, "eat")
    assert not server.import_errors()


def test_a_task_whose_pod_is_refused_fails_with_the_cause(server, bundle):
    eventually(lambda: workers(bundle))
    kubectl("create", "quota", "no-pods", "--hard=pods=0")
    try:
        kubectl("wait", "--for=jsonpath={.status.hard.pods}=0", "quota/no-pods")
        kubectl("delete", "pod", *workers(bundle))
        run = server.trigger("hungry")
        assert server.finish(run) == "failed"
    finally:
        kubectl("delete", "quota", "no-pods")
    assert "exceeded quota: no-pods" in server.log(run, "eat")


def test_a_task_whose_pod_vanishes_is_retried_once_its_lease_is_over(server):
    run, pod = start_waiting(server, "never")
    kubectl("delete", "pod", pod, "--force", "--grace-period=0")
    assert server.finish(run) == "success"
    assert "Its pod vanished" in server.log(run, "wait")


def test_a_pods_token_is_good_for_no_other_agent(author, server, bundle):
    _, name = start_waiting(server, "introduced")
    server.set_variable("introduced")
    author.write({"dags/other/dag.py": "from airflow.sdk import DAG\ndag = DAG('other')"})
    other = author.json("deploy", "other")["deployments"][0]["bundle"]
    token = pod_named(name)["spec"]["containers"][0]["env"][-1]["value"]
    stranger = pod_named(workers(other).pop())["metadata"]["annotations"]["dexaflow/agent"]

    def greet(token):
        headers = {"Authorization": f"Bearer {token}"}
        hello = Hello(agent_id=UUID(stranger), slots=1, hostname="", unixname="")
        with connect("ws://127.0.0.1:8081", additional_headers=headers, proxy=None) as connection:
            connection.send(msgpack.encode([hello]))
            connection.recv()

    with pytest.raises(ConnectionClosed, match="policy violation"):
        greet(token)
    with pytest.raises(InvalidStatus, match="401"):
        greet(f"{stranger}.{token.partition('.')[2]}")


def test_an_upgrade_keeps_busy_pods_until_they_are_idle_and_removes_orphans(server):
    run, pod = start_waiting(server, "upgraded")
    orphan = pod_named(pod)
    notes = orphan["metadata"]["annotations"] | {"dexaflow/agent": str(uuid4())}
    labels = orphan["metadata"]["labels"]
    orphan["metadata"] = {"name": "orphan", "labels": labels, "annotations": notes}
    orphan["metadata"]["annotations"]["dexaflow/recipe"] = "of an earlier release"
    orphan["spec"]["containers"][0] |= {"command": ["sleep", "999"], "args": []}
    orphan["spec"]["terminationGracePeriodSeconds"] = 1
    server_before = kubectl("get", "pods", "-l", "app.kubernetes.io/name", "-o", "name")

    kubectl("create", "-f-", input=json.dumps(orphan))
    server.upgrade(edition="second")
    assert kubectl("get", "pods", "-l", "app.kubernetes.io/name", "-o", "name") != server_before
    server.set_variable("upgraded")
    assert server.finish(run) == "success"
    assert server.instance(run, "wait")["try_number"] == 1
    eventually(lambda: not {"orphan", pod} & workers())
    _, successor = start_waiting(server, "upgraded")
    assert pod_named(successor)["metadata"]["labels"]["edition"] == "second"


def test_a_new_leader_adopts_the_pods_and_gives_them_work(server):
    run, pod = start_waiting(server, "restarted")
    kubectl("delete", "pods", "-l", "app.kubernetes.io/name")
    server.wait_until_ready()
    server.set_variable("restarted")
    assert server.finish(run) == "success"
    assert server.instance(run, "wait")["try_number"] == 1
    assert start_waiting(server, "restarted")[1] == pod
