import io
import json
import shutil
import subprocess
import tarfile
from uuid import uuid4

import pytest

from tests.cluster.lab import REGISTRY, call

pytestmark = pytest.mark.cluster

# The lab has no journal, and gives an engine's containers no network of their own.
CONTAINERS_CONF = """
    [containers]
    netns = "host"
    default_ulimits = []
    [engine]
    cgroup_manager = "cgroupfs"
    events_logger = "none"
"""


def ask_for(builder, *packages):
    """On a base of a new digest, so that no earlier layer fits."""
    base = f"{REGISTRY}/python:{uuid4().hex}"
    call("crane", "mutate", f"{REGISTRY}/python:apt", "--label", f"tag={base}", "--tag", base)
    config = {"base_image": base, "system_packages": packages}
    builder.write({"dags/parcels/dexaflow.yaml": json.dumps(config)})


def having_only(builder, *programs):
    """The variables of a machine with no other engine than this."""
    (path := builder.root.with_name(f"bin-{uuid4().hex}")).mkdir()
    for program in programs:
        (path / program).symlink_to(shutil.which(program))
    builder.write({"../containers.conf": CONTAINERS_CONF})
    return {"PATH": str(path), "CONTAINERS_CONF": str(builder.root.with_name("containers.conf"))}


@pytest.mark.parametrize("engine", ["docker", "podman", "buildah"])
def test_each_engine_installs_them(builder, docker, engine):
    ask_for(builder, "greeter")

    done = builder.run("push", **having_only(builder, engine, "runc"))

    assert done.returncode == 0, done.stderr
    assert f"with {engine}" in done.stderr
    # The base has two layers.
    system = json.loads(call("crane", "manifest", done.stdout.strip()))["layers"][2]["digest"]
    layer = subprocess.check_output(["crane", "blob", f"{REGISTRY}/parcels@{system}"])
    with tarfile.open(fileobj=io.BytesIO(layer)) as files:
        assert "bin/greeter" in files.getnames()
        assert "bin/dpkg" not in files.getnames()


def test_after_that_a_change_of_code_needs_no_engine_and_uploads_only_the_code(builder, docker):
    ask_for(builder, "greeter")
    builder.ok("push", **having_only(builder, "docker"))
    builder.write({"dags/parcels/labels.py": "WIDTH = 40"})

    done = builder.run("push", **having_only(builder))

    assert done.stderr.splitlines() == ["Packing the code layer", "Uploading the code layer, 1 kB"]
    greeting = call("docker", "run", "--rm", "--entrypoint=greeter", done.stdout.strip())
    assert greeting == "Good morning\n"


def test_a_package_that_apt_does_not_know_is_named(builder, docker):
    ask_for(builder, "greeter", "farewell")
    refusal = builder.refused("build", **having_only(builder, "docker"))
    assert "Unable to locate package farewell" in refusal


def test_without_an_engine_the_refusal_says_what_to_do(builder, docker, tmp_path):
    ask_for(builder, "greeter")
    assert "Docker, Podman or Buildah, and none of them is on the PATH" in builder.refused(
        "build", **having_only(builder)
    )
    stopped = having_only(builder, "docker") | {"DOCKER_HOST": f"unix://{tmp_path}/none"}
    assert "`docker info` fails" in builder.refused("build", **stopped)
