import json

import pytest

from tests.cluster.lab import BASE_IMAGE, REGISTRY, Release, kubectl
from tests.support.server import Author


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cluster")


@pytest.fixture(scope="session")
def server(folder, postgres):
    where = ("--registry", REGISTRY, "--base-image", BASE_IMAGE)
    image = Author(folder).ok("push", "--server", *where).strip()
    release = Release(folder, image, postgres.create_database())
    try:
        release.install()
        yield release
    finally:
        print(kubectl("describe", "pods"), kubectl("logs", "-lapp.kubernetes.io/name", "--tail=99"))


@pytest.fixture(scope="session")
def author(folder, server):
    author = Author(folder, dev=server)
    target = {"url": server.url, "registry": f"{REGISTRY}/team", "base_image": BASE_IMAGE}
    config = {"default_target": "dev", "targets": {"dev": target, "bare": {"url": server.url}}}
    author.write({"dexaflow.workspace.yaml": json.dumps(config)})
    author.environ["DEXAFLOW_TOKEN"] = server.token
    return author
