"""The examples of the Docker and Kubernetes providers, on a real engine and a real node."""

import shutil
from pathlib import Path

import pytest

from tests.cluster.lab import BASE_IMAGE, call, kubectl
from tests.support.lite import running_lite
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

EXAMPLES = Path(__file__).parents[3] / "examples" / "containers"
SIDECAR = "docker.io/library/alpine:3.25.0"
"""What the Kubernetes provider fetches XComs with, unless a Connection names another image."""


@pytest.fixture(scope="module")
def lite(folder, docker):
    """On the authors' home, where a deploy finds the environment that it has built."""
    images = ("ctr", "--namespace=k8s.io", "images")
    call(*images, "pull", "--plain-http", BASE_IMAGE)
    call(*images, "tag", "--force", BASE_IMAGE, SIDECAR)
    root = shutil.copytree(EXAMPLES, folder / "containers")
    with running_lite(root, folder / "author", environ={"UV_OFFLINE": "1"}) as lite:
        eventually(lambda: lite.dag_ids() == {"in_docker", "in_pods"}, timeout=240)
        yield lite


def run_to_its_end(server, dag_id):
    run = server.trigger(dag_id, conf={"image": BASE_IMAGE})
    eventually(lambda: server.get(run)["state"] in ("success", "failed"), timeout=240)
    return run


def assert_shipped(server, dag_id):
    run = run_to_its_end(server, dag_id)
    logs = {task_id: server.log(run, task_id) for task_id in ("pack", "label")}
    assert server.get(run)["state"] == "success", "\n".join(logs.values())
    packed = server.get(f"{run}/taskInstances/pack/xcomEntries/return_value")["value"]
    assert packed == {"total": 475, "median": 140}
    eventually(lambda: "Printing a label" in server.log(run, "label"))
    eventually(lambda: "Shipping: a parcel of 475 g" in server.log(run, "ship"))
    return logs


def launched_pods():
    return kubectl("get", "pods", "--all-namespaces", "-l", "dag_id=in_pods", "-o", "name")


def test_containers_pass_xcoms_in_lite(lite):
    assert_shipped(lite, "in_docker")
    assert call("docker", "ps", "--all", "--quiet") == ""


def test_pods_pass_xcoms_in_lite(lite):
    logs = assert_shipped(lite, "in_pods")
    assert "DEFERRED" in logs["label"]
    eventually(lambda: not launched_pods())


def test_a_deployed_dag_launches_pods_as_its_service_account(author, server):
    kubectl("apply", "-f", EXAMPLES / "pod-launcher.yaml")
    shutil.copytree(EXAMPLES / "dags" / "in_pods", author.root / "dags" / "in_pods")
    extra = f'{{"in_cluster": true, "xcom_sidecar_container_image": "{BASE_IMAGE}"}}'
    connection = {"connection_id": "kubernetes_default", "conn_type": "kubernetes", "extra": extra}
    server.send("POST", "connections", connection)
    author.ok("deploy", "in_pods", "--active", UV_OFFLINE="1")

    logs = assert_shipped(server, "in_pods")

    assert "DEFERRED" in logs["label"]
    eventually(lambda: not launched_pods())
