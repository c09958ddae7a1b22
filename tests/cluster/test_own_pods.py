import json

import pytest

from tests.cluster.lab import apply, author_for, pod_named, until, workers

pytestmark = pytest.mark.cluster

DAGS = """
    import os
    import time
    from pathlib import Path

    from airflow.sdk import DAG, Variable, task
    from kubernetes.client import models as k8s

    def wait(ti):
        ti.xcom_push("pod", os.environ["POD"])
        while not Variable.get("measured", None):
            time.sleep(0.5)
        return {
            "password": Path("/secrets/password").read_text(),
            **{name: os.environ.get(name) for name in ("STAGE", "TEAM", "GREETING")},
        }

    base = k8s.V1Container(
        name="base",
        env=[k8s.V1EnvVar(name="GREETING", value="hello from $(TEAM)")],
        resources=k8s.V1ResourceRequirements(requests={"cpu": "30m", "memory": "100Mi"}),
    )
    override = k8s.V1Pod(
        metadata=k8s.V1ObjectMeta(labels={"purpose": "training"}),
        spec=k8s.V1PodSpec(containers=[base]),
    )

    with DAG("sized"):
        for name in ("small", "second", "third", "large", "twin"):
            task(wait, task_id=name)()
        task(wait, task_id="overridden", executor_config={"pod_override": override})()
"""
LARGE = {
    "resources": {
        "requests": {"cpu": "20m"},
        "limits": {"memory": "700Mi", "ephemeral_storage": "1Gi"},
    },
    "node_selector": {"kubernetes.io/hostname": "lab"},
}
PROJECT = f"""
    dependencies: [kubernetes]
    tasks: {json.dumps({"large": LARGE, "twin": LARGE})}
    workers:
      slots: 3
      memory: 800Mi
      pod_template:
        spec:
          tolerations: [{{key: spot, operator: Exists}}]
          volumes: [{{name: warehouse, secret: {{secretName: warehouse}}}}]
          containers:
            - name: agent
              env: [{{name: TEAM, value: sales}}]
              volumeMounts: [{{name: warehouse, mountPath: /secrets, readOnly: true}}]
"""
TARGET = {
    "slots": 1,
    "pod_template": {
        "spec": {
            "serviceAccountName": "pipelines",
            "containers": [
                {
                    "name": "agent",
                    "env": [{"name": "STAGE", "value": "dev"}, {"name": "TEAM", "value": "any"}],
                }
            ],
        }
    },
}
TASKS = ("small", "second", "third", "large", "twin", "overridden")


@pytest.fixture(scope="module")
def deployer(author, server, tmp_path_factory):
    deployer = author_for(tmp_path_factory.mktemp("sizes"), server, workers=TARGET)
    deployer.environ["DEXAFLOW_HOME"] = author.environ["DEXAFLOW_HOME"]
    return deployer


@pytest.fixture(scope="module")
def bundle(deployer):
    apply("ServiceAccount", "pipelines")
    apply("Secret", "warehouse", stringData={"password": "sesame"})
    deployer.write({"dags/sizes/dag.py": DAGS, "dags/sizes/dexaflow.yaml": PROJECT})
    return deployer.json("deploy", "sizes", "--active", UV_OFFLINE="1")["deployments"][0]["bundle"]


@pytest.fixture(scope="module")
def seen(server, bundle):
    """For each task, its pod while all of them ran, and what it returned."""
    run = server.trigger("sized")
    names = {it: until(lambda it=it: server.xcom(run, it, "pod")) for it in TASKS}
    pods = {task_id: pod_named(name) for task_id, name in names.items()}
    server.set_variable("measured")
    assert server.finish(run) == "success"
    return {task_id: (pod, server.xcom(run, task_id)) for task_id, pod in pods.items()}


def name_of(pod):
    return pod["metadata"]["name"]


def resources_of(pod):
    return pod["spec"]["containers"][0]["resources"]


def test_a_warm_pod_has_the_templates_of_the_chart_the_target_and_the_project(seen):
    pod, returned = seen["small"]
    assert {name_of(seen[task_id][0]) for task_id in ("second", "third")} == {name_of(pod)}
    assert returned == {"password": "sesame", "STAGE": "dev", "TEAM": "sales", "GREETING": None}
    assert pod["spec"]["serviceAccountName"] == "pipelines"
    assert {"key": "spot", "operator": "Exists"} in pod["spec"]["tolerations"]
    assert resources_of(pod) == {
        "requests": {"cpu": "10m", "memory": "800Mi"},
        "limits": {"memory": "800Mi"},
    }


def test_each_task_with_resources_has_a_pod_to_itself_which_then_goes(seen, bundle):
    assert len({name_of(seen[it][0]) for it in ("small", "large", "twin", "overridden")}) == 4
    pod, returned = seen["large"]
    assert pod["spec"]["nodeSelector"] == {"kubernetes.io/hostname": "lab"}
    assert resources_of(pod)["limits"] == {"memory": "700Mi", "ephemeral-storage": "1Gi"}
    assert resources_of(pod)["requests"]["cpu"] == "20m"
    assert returned["password"] == "sesame"
    until(lambda: workers(bundle) == {name_of(seen["small"][0])})


def test_a_pod_override_in_the_dag_file_lies_over_the_templates(seen):
    pod, returned = seen["overridden"]
    assert pod["metadata"]["labels"]["purpose"] == "training"
    assert resources_of(pod) == {"requests": {"cpu": "30m", "memory": "100Mi"}}
    assert returned["GREETING"] == "hello from sales"


def test_a_change_of_the_targets_pods_is_one_to_deploy(deployer, server, bundle):
    deployer.ok("status", "sizes")
    author_for(deployer.root.parent, server, workers=TARGET | {"slots": 4})
    assert "changed" in deployer.run("status", "sizes").stdout


def test_a_project_that_asks_for_the_servers_secret_is_not_deployed(author):
    agent = {"name": "agent", "envFrom": [{"secretRef": {"name": "dexaflow"}}]}
    config = {"workers": {"pod_template": {"spec": {"containers": [agent]}}}}
    dag = "from airflow.sdk import DAG\ndag = DAG('prying')"
    author.write({"dags/prying/dag.py": dag, "dags/prying/dexaflow.yaml": json.dumps(config)})
    assert "The secret 'dexaflow' is the server's own" in author.refused("deploy", "prying")
