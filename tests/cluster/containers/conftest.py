import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.cluster.lab import BASE_IMAGE, REGISTRY
from tests.support.server import Author
from tests.support.waiting import eventually


@pytest.fixture
def builder(folder, tmp_path):
    """An author with no server. Its home is the other author's, with what has been packed there."""
    builder = Author(tmp_path)
    builder.environ |= {"DEXAFLOW_HOME": str(folder / "author"), "UV_OFFLINE": "1"}
    target = {"url": "https://unused.invalid", "registry": REGISTRY, "base_image": BASE_IMAGE}
    config = {"default_target": "dev", "targets": {"dev": target}}
    builder.write(
        {
            "dexaflow.workspace.yaml": json.dumps(config),
            "dags/parcels/dag.py": "from airflow.sdk import DAG; dag = DAG('parcels')",
        }
    )
    return builder


@pytest.fixture(scope="session")
def docker(tmp_path_factory):
    """A Docker engine at the usual socket, which in the lab is the lab's own."""
    folder = tmp_path_factory.mktemp("docker")
    programs = Path(shutil.which("dockerd")).resolve().parents[1]
    config = {
        "data-root": str(folder / "data"),
        "deprecated-key-path": str(folder / "key.json"),
        "containerd": "/run/containerd/containerd.sock",
        "bridge": "none",
        "iptables": False,
    }
    (folder / "daemon.json").write_text(json.dumps(config))
    with pytest.MonkeyPatch.context() as patch, (log := folder / "log").open("w") as output:
        patch.setenv("PATH", f"{programs / 'bin'}:{os.environ['PATH']}")
        patch.setenv("DOCKER_HOST", "unix:///run/docker.sock")
        command = [programs / "sbin/dockerd", "--config-file", folder / "daemon.json"]
        engine = subprocess.Popen([*command, "--oom-score-adjust=0"], stdout=output, stderr=output)
        try:
            eventually(lambda: "API listen on" in log.read_text() or engine.poll() is not None)
            assert engine.poll() is None, log.read_text()
            yield
        finally:
            engine.terminate()
            engine.wait()
