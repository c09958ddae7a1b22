"""The chart, installed on the node that scripts/test-cluster has started."""

import json
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx2

from tests.support.lite import PASSWORD
from tests.support.server import SECRET_KEY, Replica
from tests.support.waiting import eventually

CHART = Path(__file__).parents[3] / "charts" / "dexaflow"
REGISTRY = "127.0.0.1:5000"
BASE_IMAGE = f"{REGISTRY}/python:lab"
SLOTS, START_SECONDS, LEASE_SECONDS = 2, 15, 30


def call(*command, input=None):
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def kubectl(*arguments, input=None):
    return call("kubectl", *arguments, input=input)


def apply(kind, name, **fields):
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
    kubectl("apply", "-f-", input=json.dumps(manifest))


def workers(bundle=""):
    """The names of the agents' pods, or of those for one bundle."""
    names = kubectl("get", "pods", "-l", "dexaflow/server", "-o", "name").replace("pod/", "")
    return {name for name in names.split() if bundle[:12] in name}


class Release(Replica):
    """Pods share the node's network in the lab, so there is room for one replica."""

    url = "http://127.0.0.1:8080"

    def __init__(self, folder, image, database_url):
        super().__init__(folder, folder)
        self._image = image
        self._database_url = database_url

    def install(self):
        secrets = {
            "DEXAFLOW_DATABASE_URL": self._database_url,
            "DEXAFLOW_SECRET_KEY": SECRET_KEY,
            "DEXAFLOW_ADMIN_PASSWORD": PASSWORD,
            "AWS_SECRET_ACCESS_KEY": "for the server alone",
        }
        apply("Secret", "dexaflow", stringData=secrets)
        (storage := self.root / "storage").mkdir()
        storage.chmod(0o777)
        size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        volume = {"capacity": size, "hostPath": {"path": str(storage)}}
        apply("PersistentVolume", "storage", spec=modes | volume)
        apply("PersistentVolumeClaim", "storage", spec=modes | {"resources": {"requests": size}})
        self.upgrade()

    def upgrade(self, edition="first"):
        small = {"requests": {"cpu": "10m", "memory": "64Mi"}}
        pod_name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        agent = {"name": "agent", "env": [pod_name]}
        agent["resources"] = small | {"limits": {"memory": "900Mi"}}
        service = {"ip": "127.0.0.1", "hostnames": ["dexaflow.default.svc"]}
        pod = {"hostNetwork": True, "hostAliases": [service], "containers": [agent]}
        values = {
            "image": self._image,
            "existingSecret": "dexaflow",
            "storage": {"existingClaim": "storage"},
            "server": {
                "replicas": 1,
                "strategy": {"type": "Recreate"},
                "resources": small,
                "env": [{"name": "DEXAFLOW_AGENT_LEASE_SECONDS", "value": str(LEASE_SECONDS)}],
                "podSpec": {"hostNetwork": True},
            },
            "workers": {
                "slots": SLOTS,
                "maxPods": 2,
                "idleSeconds": 3,
                "startSeconds": START_SECONDS,
                "podTemplate": {"metadata": {"labels": {"edition": edition}}, "spec": pod},
            },
        }
        call("helm", "upgrade", "--install", "dexaflow", CHART, "-f-", input=json.dumps(values))
        self.wait_until_ready()

    def wait_until_ready(self):
        kubectl("rollout", "status", "deployment/dexaflow", "--timeout=180s")
        eventually(self._logs_in)

    def _logs_in(self):
        """That takes a leader."""
        with suppress(AssertionError, httpx2.TransportError):
            self.log_in(PASSWORD)
            return True
        return False

    def instance(self, run, task_id):
        return self.get(f"{run}/taskInstances/{task_id}")

    def xcom(self, run, task_id, key="return_value"):
        """None until it has been pushed."""
        answer = self.api.get(f"/api/v2/{run}/taskInstances/{task_id}/xcomEntries/{key}")
        return answer.json()["value"] if answer.is_success else None

    def set_variable(self, key):
        self.send("POST", "variables", {"key": key, "value": "set"})
