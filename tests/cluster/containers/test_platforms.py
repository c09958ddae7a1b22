import json
import subprocess
import tarfile

import pytest

from tests.cluster.lab import BASE_IMAGE, REGISTRY, call

pytestmark = pytest.mark.cluster

ELF_MACHINES = {"linux/amd64": 62, "linux/arm64": 183}


def compiled_files(image, platform):
    """The machine that each compiled file of the Python environment is for."""
    command = ["crane", "export", "--platform", platform, image, "-"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as crane,
        tarfile.open(fileobj=crane.stdout, mode="r|") as files,
    ):
        ours = (it for it in files if it.isfile() and it.name.startswith("opt/dexaflow/"))
        heads = {it.name: files.extractfile(it).read(20) for it in ours}
    return {name: head[18] for name, head in heads.items() if head.startswith(b"\x7fELF")}


def test_a_targets_platforms_give_an_index_in_which_each_has_its_own_wheels(builder):
    bases = [f"{REGISTRY}/python:{platform.removeprefix('linux/')}" for platform in ELF_MACHINES]
    for platform, base in zip(ELF_MACHINES, bases, strict=True):
        call("crane", "mutate", BASE_IMAGE, "--set-platform", platform, "--tag", base)
    both = f"{REGISTRY}/python:both"
    call("crane", "index", "append", *(f"--manifest={base}" for base in bases), "--tag", both)
    config = json.loads((builder.root / "dexaflow.workspace.yaml").read_text())
    config["targets"]["dev"] |= {"base_image": both, "platforms": list(ELF_MACHINES)}
    builder.write({"dexaflow.workspace.yaml": json.dumps(config)})
    # It is compiled, and Dexaflow does not bring it.
    builder.write({"dags/parcels/dexaflow.yaml": "dependencies: [frozenlist]"})

    image = builder.ok("push").strip()

    assert image == f"{REGISTRY}/parcels@{builder.ok('build').strip()}"
    assert "PASS" in call("crane", "validate", "--fast", "--remote", image)
    for platform, machine in ELF_MACHINES.items():
        files = compiled_files(image, platform)
        assert set(files.values()) == {machine}
        assert all(any(it in name for name in files) for it in ("/msgspec/", "/frozenlist/"))


def test_a_base_image_that_lacks_a_platform_is_refused(builder):
    refusal = builder.refused("build", "--platform=linux/amd64", "--platform=linux/arm64")
    assert f"The base image {REGISTRY}/python is not for linux/a" in refusal
