import json

import pytest

from tests.cluster.lab import kubectl, workers
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

DAGS = """
    import os
    import time

    from airflow.sdk import DAG, Variable, task

    def wait(ti):
        ti.xcom_push("pod", os.environ["POD"])
        while not Variable.get("measured", None):
            time.sleep(0.5)

    with DAG("sized"):
        for name in ("small", "large", "twin"):
            task(wait, task_id=name)()

    with DAG("choosy"):
        for name in ("anywhere", "nowhere"):
            task(lambda: None, task_id=name)()
"""
LARGE = {
    "resources": {
        "requests": {"cpu": "20m"},
        "limits": {"memory": "700Mi", "ephemeral_storage": "1Gi"},
    },
    "node_selector": {"kubernetes.io/hostname": "lab"},
}
NOWHERE = {"node_selector": {"disk": "none-such"}}
CONFIG = json.dumps({"tasks": {"large": LARGE, "twin": LARGE, "nowhere": NOWHERE}})


@pytest.fixture(scope="module", autouse=True)
def bundle(author, server):
    author.write({"dags/sizes/dag.py": DAGS, "dags/sizes/dexaflow.yaml": CONFIG})
    return author.json("deploy", "sizes", "--active")["deployments"][0]["bundle"]


def test_each_task_with_resources_has_a_pod_to_itself_which_goes_when_idle(server, bundle):
    run = server.trigger("sized")
    small, large, twin = (
        eventually(lambda name=name: server.xcom(run, name, "pod"))
        for name in ("small", "large", "twin")
    )
    assert len({small, large, twin}) == 3
    spec = json.loads(kubectl("get", "pod", large, "-o", "json"))["spec"]
    assert spec["nodeSelector"] == {"kubernetes.io/hostname": "lab"}
    resources = spec["containers"][0]["resources"]
    assert resources["limits"] == {"memory": "700Mi", "ephemeral-storage": "1Gi"}
    assert resources["requests"]["cpu"] == "20m"
    server.set_variable("measured")
    assert server.finish(run) == "success"
    eventually(lambda: workers(bundle) == {small})


def test_a_task_that_no_node_suits_fails_alone_with_the_cause(server):
    run = server.trigger("choosy")
    assert server.finish(run) == "failed"
    assert server.instance(run, "anywhere")["state"] == "success"
    assert "didn't match Pod's node affinity/selector" in server.log(run, "nowhere")
