"""Whatever keeps a task from having a pod, or takes that away, fails it and is in its log.

Most of these take a while to be given up, so they are tasks of one run.
"""

import pytest

from tests.cluster.lab import call, kubectl, pod_named, workers

pytestmark = pytest.mark.cluster

DAG = """
    import time
    from pathlib import Path

    from airflow.sdk import DAG, task

    def in_pod(task_id, work=lambda: None, spec={}, **container):
        pod = {"spec": spec | {"containers": [container]}}
        task(work, task_id=task_id, executor_config={"pod_override": pod})()

    def fill_the_disk():
        Path("/tmp/hoard").write_bytes(bytes(50_000_000))
        time.sleep(600)

    with DAG("obstructed"):
        task(lambda: None, task_id="unhindered")()
        task(lambda: None, task_id="over_quota", resources={"gpus": 1})()
        in_pod("unpulled", imagePullPolicy="Always")
        in_pod("unplaced", spec={"nodeSelector": {"disk": "none-such"}})
        in_pod("misspelt", spec={"nodeSelecter": {"disk": "ssd"}})
        in_pod("starved", resources={"limits": {"memory": "24Mi"}})
        in_pod("hoarding", fill_the_disk, resources={"limits": {"ephemeral-storage": "30Mi"}})
        in_pod(
            "unmounted",
            spec={"volumes": [{"name": "keys", "secret": {"secretName": "absent"}}]},
            volumeMounts=[{"name": "keys", "mountPath": "/keys"}],
        )
"""
CAUSES = {
    "over_quota": "exceeded quota: no-gpus",
    "unpulled": "failed to resolve reference",
    "unplaced": "didn't match Pod's node affinity/selector",
    "misspelt": 'unknown field "spec.nodeSelecter"',
    "starved": "OOMKilled",
    "hoarding": "Evicted",
    "unmounted": 'secret "absent" not found',
}


@pytest.fixture(scope="module")
def run(author, server):
    kubectl("create", "quota", "no-gpus", "--hard=requests.nvidia.com/gpu=0")
    author.write({"dags/obstructed/dag.py": DAG, "dags/obstructed/dexaflow.yaml": "{}"})
    bundle = author.json("deploy", "obstructed", "--active")["deployments"][0]["bundle"]
    # The node keeps its copy of the image.
    call("crane", "delete", pod_named(workers(bundle).pop())["spec"]["containers"][0]["image"])
    run = server.trigger("obstructed")
    assert server.finish(run) == "failed"
    return run


@pytest.mark.parametrize(("task_id", "cause"), CAUSES.items(), ids=CAUSES)
def test_the_task_fails_with_the_cause_in_its_log(server, run, task_id, cause):
    assert server.instance(run, task_id)["state"] == "failed"
    assert cause in server.log(run, task_id)


def test_the_other_tasks_of_its_project_go_on(server, run):
    assert server.instance(run, "unhindered")["state"] == "success"
