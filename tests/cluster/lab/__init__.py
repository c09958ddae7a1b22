"""The chart, installed on the node that scripts/test-cluster has started."""

import json
import os
import secrets
import ssl
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.support.lite import PASSWORD
from tests.support.postgres import throwaway_postgres
from tests.support.server import SECRET_KEY, Author, Replica
from tests.support.waiting import eventually

CHART = Path(__file__).parents[3] / "charts" / "dexaflow"
NODE = "10.0.0.1"
REGISTRY = "127.0.0.1:5000"
BASE_IMAGE = f"{REGISTRY}/python:lab"
NAMESPACE = f"test-{secrets.token_hex(3)}"
SLOTS, START_SECONDS, LEASE_SECONDS = 2, 60, 30
PATIENCE = 300


def call(*command, input=None):
    done = subprocess.run(command, input=input, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def kubectl(*arguments, input=None):
    return call("kubectl", "--namespace", NAMESPACE, *arguments, input=input)


def helm(*arguments, input=None):
    return call("helm", "--namespace", NAMESPACE, *arguments, input=input)


def apply(kind, name, **fields):
    manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields}
    kubectl("apply", "-f-", input=json.dumps(manifest))


def until(condition, timeout=PATIENCE):
    """`eventually`, for what takes a cluster a while, and is dear to ask."""
    return eventually(lambda: condition() or time.sleep(0.3), timeout)


def pods(label):
    return set(kubectl("get", "pods", "-l", label, "-o", "name").replace("pod/", "").split())


def workers(bundle=""):
    """The names of the agents' pods, or of those for one bundle."""
    return {name for name in pods("dexaflow/server") if bundle[:12] in name}


def pod_named(name):
    return json.loads(kubectl("get", "pod", name, "-o", "json"))


def diagnosis():
    commands = (
        ("get", "pods", "-o", "wide"),
        ("get", "events", "--field-selector=type=Warning", "--sort-by=lastTimestamp"),
        ("logs", "-l", "app.kubernetes.io/name", "--prefix", "--tail=40"),
        ("logs", "-l", "batch.kubernetes.io/job-name", "--prefix", "--tail=20"),
        ("logs", "-l", "dexaflow/server", "--prefix", "--tail=15", "--ignore-errors"),
    )
    told = []
    for command in commands:
        with suppress(AssertionError):
            told.append(f"$ kubectl {' '.join(command)}\n{kubectl(*command)}")
    return "\n".join(told)


def author_for(folder, server, **target):
    """One whose default target is the server, with the lab's registry."""
    author = Author(folder, dev=server)
    target = {"url": server.url, "registry": f"{REGISTRY}/team", "base_image": BASE_IMAGE, **target}
    config = {"default_target": "dev", "targets": {"dev": target, "bare": {"url": server.url}}}
    author.write({"dexaflow.workspace.yaml": json.dumps(config)})
    author.environ["DEXAFLOW_TOKEN"] = server.token
    return author


@contextmanager
def installed(folder, *, durable=False):
    where = ("--registry", REGISTRY, "--base-image", BASE_IMAGE)
    image = Author(folder).ok("push", "--server", *where).strip()
    with throwaway_postgres(durable=durable) as postgres:
        with (postgres.folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(f"listen_addresses = '127.0.0.1,{NODE}'\n")
        with (postgres.folder / "data" / "pg_hba.conf").open("a") as rules:
            rules.write("host all all 10.0.0.0/8 scram-sha-256\n")
        postgres.restart()
        release = Release(folder, image, postgres.create_database().replace("127.0.0.1", NODE))
        kubectl("create", "namespace", NAMESPACE)
        try:
            release.install()
            yield release
        except AssertionError:
            print(diagnosis())
            raise
        finally:
            kubectl("delete", "--wait=false", "--ignore-not-found", "namespace,pv", NAMESPACE)


class Release(Replica):
    """The chart's two replicas, reached through its Ingress."""

    host = f"{NAMESPACE}.localhost"
    url = f"https://{host}"

    def __init__(self, folder, image, database_url):
        super().__init__(folder, folder)
        self.image = image
        self.database_url = database_url

    def install(self):
        variables = {
            "DEXAFLOW_DATABASE_URL": self.database_url,
            "DEXAFLOW_SECRET_KEY": SECRET_KEY,
            "DEXAFLOW_ADMIN_PASSWORD": PASSWORD,
            "AWS_SECRET_ACCESS_KEY": "for the server alone",
        }
        apply("Secret", "dexaflow", stringData=variables)
        (storage := self.root / "storage").mkdir()
        storage.chmod(0o777)
        size, modes = {"storage": "1Gi"}, {"accessModes": ["ReadWriteMany"]}
        volume = {"capacity": size, "hostPath": {"path": str(storage)}}
        claim = {"resources": {"requests": size}, "volumeName": NAMESPACE}
        apply("PersistentVolume", NAMESPACE, spec=modes | volume)
        apply("PersistentVolumeClaim", "storage", spec=modes | claim)
        self._certify_host()
        self.upgrade(self.image)

    def _certify_host(self):
        key, certificate = self.root / "tls.key", self.root / "tls.crt"
        call(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=lab"),
            *("-addext", f"subjectAltName=DNS:{self.host}", "-keyout", key, "-out", certificate),
        )
        kubectl("create", "secret", "tls", "ingress", "--key", key, "--cert", certificate)
        os.environ["SSL_CERT_FILE"] = str(certificate)
        self.trust = ssl.create_default_context(cafile=certificate)
        with Path("/etc/hosts").open("a") as hosts:
            hosts.write(f"127.0.0.1 {self.host}\n")

    def upgrade(self, image):
        small = {"requests": {"cpu": "10m", "memory": "64Mi"}}
        pod_name = {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}
        agent = {"name": "agent", "env": [pod_name]}
        agent["resources"] = small | {"limits": {"memory": "900Mi"}}
        values = {
            "image": image,
            "existingSecret": "dexaflow",
            "storage": {"existingClaim": "storage"},
            "ingress": {
                "host": self.host,
                "tlsSecret": "ingress",
                "trustedProxies": ["10.244.0.1"],
            },
            "server": {
                "resources": small,
                "env": [{"name": "DEXAFLOW_AGENT_LEASE_SECONDS", "value": str(LEASE_SECONDS)}],
            },
            "workers": {
                "slots": SLOTS,
                "maxWorkers": 2,
                "idleSeconds": 3,
                "startSeconds": START_SECONDS,
                "podTemplate": {"spec": {"containers": [agent]}},
            },
        }
        helm("upgrade", "--install", "dexaflow", CHART, "-f-", input=json.dumps(values))
        self.wait_until_ready()

    def wait_until_ready(self):
        kubectl("rollout", "status", "deployment/dexaflow", f"--timeout={PATIENCE}s")
        until(lambda: len(self.replicas()) == 2)
        until(self._logs_in)
        until(self.leading_pod)

    def replicas(self):
        return pods("app.kubernetes.io/name")

    def leading_pod(self):
        with suppress(AssertionError):
            leader = self.health()["roster"]["leader"]
            addresses = {pod_named(name)["status"].get("podIP"): name for name in self.replicas()}
            return leader and addresses.get(leader["host"])
        return None

    def _logs_in(self):
        with suppress(AssertionError, httpx2.TransportError):
            self.log_in(PASSWORD)
            return True
        return False

    def finish(self, run, timeout=PATIENCE):
        until(lambda: self.get(run)["state"] in ("success", "failed"), timeout)
        return self.get(run)["state"]

    def instance(self, run, task_id):
        return self.get(f"{run}/taskInstances/{task_id}")

    def xcom(self, run, task_id, key="return_value"):
        """None until it has been pushed."""
        answer = self.api.get(f"/api/v2/{run}/taskInstances/{task_id}/xcomEntries/{key}")
        return answer.json()["value"] if answer.is_success else None

    def set_variable(self, key):
        self.send("POST", "variables", {"key": key, "value": "set"})
