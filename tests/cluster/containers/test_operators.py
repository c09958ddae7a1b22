"""The examples of the Docker and Kubernetes providers, on a real engine and a real node."""

import json
import shutil
from pathlib import Path

import pytest

from tests.cluster.lab import BASE_IMAGE, call, kubectl, until
from tests.support.lite import running_lite

pytestmark = pytest.mark.cluster

EXAMPLES = Path(__file__).parents[3] / "examples" / "containers"
SIDECAR = "docker.io/library/alpine:3.25.0"
"""What the Kubernetes provider fetches XComs with, unless a Connection names another image."""

# Each is added to an example's file, and so has its imports and its environment.
DOCKER_TROUBLES = """
with DAG("stuck_in_docker"):
    DockerOperator(task_id="wait", image=IMAGE, command="sleep 600", auto_remove="force")

with DAG("broken_in_docker"):
    @task.docker(image=IMAGE, auto_remove="force")
    def drop():
        raise ValueError("The parcel " + "fell")

    drop()
"""
POD_TROUBLES = """
with DAG("stuck_in_pods"):
    KubernetesPodOperator(
        task_id="wait", image=IMAGE, cmds=["sleep", "600"], deferrable=True,
        termination_grace_period=1,
    )

with DAG("broken_in_pods"):
    @task.kubernetes(image=IMAGE)
    def drop():
        raise ValueError("The parcel " + "fell")

    drop()
"""


@pytest.fixture(scope="module")
def lite(folder, docker):
    images = ("ctr", "--namespace=k8s.io", "images")
    call(*images, "pull", "--plain-http", BASE_IMAGE)
    call(*images, "tag", "--force", BASE_IMAGE, SIDECAR)
    root = shutil.copytree(EXAMPLES, folder / "containers")
    for project, troubles in (("in_docker", DOCKER_TROUBLES), ("in_pods", POD_TROUBLES)):
        with (root / "dags" / project / "dag.py").open("a") as file:
            file.write(troubles)
    # A trigger is given its content, and would not find a certificate by a relative path.
    (kubeconfig := folder / "kubeconfig").write_text(call("kubectl", "config", "view", "--flatten"))
    environ = {"UV_OFFLINE": "1", "KUBECONFIG": str(kubeconfig)}
    with running_lite(root, folder / "lite", environ=environ) as lite:
        until(lambda: len(lite.dag_ids()) == 6 or lite.import_errors())
        assert not lite.import_errors()
        yield lite


def start(server, dag_id):
    return server.trigger(dag_id, conf={"image": BASE_IMAGE})


def end_of(server, run):
    until(lambda: server.get(run)["state"] in ("success", "failed"))
    return server.get(run)["state"]


def assert_ships(server, dag_id):
    run = start(server, dag_id)
    assert end_of(server, run) == "success", server.log(run, "pack") + server.log(run, "label")
    packed = server.get(f"{run}/taskInstances/pack/xcomEntries/return_value")["value"]
    assert packed == {"total": 475, "median": 140}
    until(lambda: "Printing a label" in server.log(run, "label"))
    until(lambda: "Shipping: a parcel of 475 g" in server.log(run, "ship"))
    return run


def assert_deferred(server, run):
    """The operator also succeeds after a trigger that failed, if its pod has ended by then."""
    log = server.log(run, "label")
    assert "Checking pod" in log
    assert "Unexpected error" not in log


def containers():
    return call("docker", "ps", "--quiet")


def pods_of(dag_id):
    return kubectl("get", "pods", "--all-namespaces", "-l", f"dag_id={dag_id}", "-o", "name")


def test_containers_pass_xcoms_in_lite(lite):
    assert_ships(lite, "in_docker")


def test_containers_pass_xcoms_with_no_server(lite):
    done = lite.command(
        "run", EXAMPLES / "dags" / "in_docker", "--conf", json.dumps({"image": BASE_IMAGE})
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Shipping: a parcel of 475 g" in done.stdout


def test_pods_pass_xcoms_in_lite(lite):
    assert_deferred(lite, assert_ships(lite, "in_pods"))
    until(lambda: not pods_of("in_pods"))


@pytest.mark.parametrize("dag_id", ["broken_in_docker", "broken_in_pods"])
def test_an_error_in_the_function_fails_the_task_and_is_in_its_log(lite, dag_id):
    run = start(lite, dag_id)
    assert end_of(lite, run) == "failed"
    until(lambda: "The parcel fell" in lite.log(run, "drop"))


def test_failing_a_task_stops_its_container(lite):
    run = start(lite, "stuck_in_docker")
    until(containers)
    lite.send("PATCH", f"{run}/taskInstances/wait", {"new_state": "failed"})
    until(lambda: not containers())


def test_failing_a_deferred_task_deletes_its_pod(lite):
    run = start(lite, "stuck_in_pods")
    until(lambda: lite.get(f"{run}/taskInstances/wait")["state"] == "deferred")
    until(lambda: "Checking pod" in lite.log(run, "wait"))
    assert pods_of("stuck_in_pods")
    lite.send("PATCH", f"{run}/taskInstances/wait", {"new_state": "failed"})
    until(lambda: not pods_of("stuck_in_pods"))


@pytest.fixture
def deployed(author, server):
    kubectl("apply", "-f", EXAMPLES / "pod-launcher.yaml")
    project = shutil.copytree(EXAMPLES / "dags" / "in_pods", author.root / "dags" / "in_pods")
    extra = json.dumps({"in_cluster": True, "xcom_sidecar_container_image": BASE_IMAGE})
    connection = {"connection_id": "kubernetes_default", "conn_type": "kubernetes", "extra": extra}
    server.send("POST", "connections", connection)
    author.ok("deploy", "in_pods", "--active", UV_OFFLINE="1")
    yield
    author.ok("deploy", "--remove", "in_pods", "--yes")
    server.send("DELETE", "connections/kubernetes_default")
    shutil.rmtree(project)


def test_a_deployed_dag_launches_pods_as_its_service_account(server, deployed):
    assert_deferred(server, assert_ships(server, "in_pods"))
    until(lambda: not pods_of("in_pods"))
