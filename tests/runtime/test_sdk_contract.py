"""These fail when the SDK changes under us."""

import ast
import hashlib
import importlib.util
import json
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from dexaflow.runtime.agent.requests import SdkRequest
from dexaflow.runtime.sdk_patches import RELIED_ON

AIRFLOW = Path(importlib.util.find_spec("airflow").origin).parent
REVIEWED = Path(__file__).with_name("sdk_digests.json")


def syntax_of(module):
    return ast.parse((AIRFLOW.parent / f"{module.replace('.', '/')}.py").read_text())


def digest_of(module, name):
    source = (AIRFLOW.parent / f"{module.replace('.', '/')}.py").read_text()
    node = ast.parse(source)
    for part in name.split("."):
        node = [child for child in node.body if getattr(child, "name", None) == part][-1]
    return hashlib.sha256(ast.get_source_segment(source, node).encode()).hexdigest()[:16]


def digests():
    return {
        f"{module}.{name}": digest_of(module, name)
        for module, names in RELIED_ON.items()
        for name in names
    }


def test_the_code_that_we_patch_or_stand_in_for_is_as_it_was_reviewed():
    """After reviewing a change, renew the file with `python -m tests.runtime.test_sdk_contract`."""
    assert digests() == json.loads(REVIEWED.read_text())


@pytest.fixture(scope="module")
def requests():
    """The schema of each request that a task can send. The schema itself has no directions."""
    [union] = [
        node.value
        for node in syntax_of("airflow.sdk.execution_time.comms").body
        if isinstance(node, ast.Assign) and node.targets[0].id == "ToSupervisor"
    ]
    names = {node.id for node in ast.walk(union.slice.elts[0]) if isinstance(node, ast.Name)}
    schema = json.loads((AIRFLOW / "sdk/execution_time/schema/schema.json").read_text())
    return {name: schema["$defs"][name] for name in names}


def test_every_request_of_the_sdk_is_known_with_all_its_fields(requests):
    ours = {kind.__struct_config__.tag: kind for kind in get_args(SdkRequest)}
    assert requests.keys() - ours.keys() == set()
    unread = {
        (name, field)
        for name, schema in requests.items()
        for field in schema["properties"].keys() - {"type", "state", *ours[name].__struct_fields__}
    }
    # Queues of triggers have no meaning here.
    assert unread == {("DeferTask", "queue")}


def test_the_agent_imports_nothing_heavy():
    code = "import sys, dexaflow.runtime.agent.__main__; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    packages = {name.partition(".")[0] for name in loaded.stdout.split()}
    assert "msgspec" in packages
    assert not packages & {"airflow", "sqlalchemy", "pydantic"}


if __name__ == "__main__":
    REVIEWED.write_text(json.dumps(digests(), indent=2) + "\n")
