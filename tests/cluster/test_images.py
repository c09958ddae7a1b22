import json
import zipfile

import pytest

from dexaflow.deploy.bundle import IMAGE
from dexaflow.deploy.selection import Selection
from tests.cluster.lab import BASE_IMAGE, REGISTRY, call

pytestmark = pytest.mark.cluster

DAG = """
    from airflow.sdk import DAG, task

    with DAG("{name}"):
        @task
        def tell():
            {body}

        tell()
"""


def write_project(author, name, body="pass", config="{}"):
    dag = DAG.format(name=name, body=body)
    author.write({f"dags/{name}/dag.py": dag, f"dags/{name}/dexaflow.yaml": config})


def write_project_with_wheel(author, name, version):
    wheel = f"flavour-{version}-py3-none-any.whl"
    body = "import flavour; return flavour.VERSION"
    write_project(author, name, body, config=json.dumps({"dependencies": [f"./{wheel}"]}))
    info = f"flavour-{version}.dist-info"
    files = {
        "flavour.py": f"VERSION = {version!r}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: flavour\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(author.root / "dags" / name / wheel, "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


def told(server, dag_id):
    server.send("PATCH", f"dags/{dag_id}", {"is_paused": False})
    run = server.trigger(dag_id)
    assert server.finish(run) == "success", server.log(run, "tell")
    return server.xcom(run, "tell")


def test_projects_with_conflicting_dependencies_each_run_with_their_own(author, server):
    write_project_with_wheel(author, "old", "1.0.0")
    write_project_with_wheel(author, "new", "2.0.0")
    author.ok("deploy", "old", "new", UV_OFFLINE="1")
    assert (told(server, "old"), told(server, "new")) == ("1.0.0", "2.0.0")


def test_a_change_of_code_uploads_one_small_layer_and_can_be_rolled_back(author, server):
    write_project(author, "edited", "return 'first'")
    author.ok("deploy", "edited")
    write_project(author, "edited", "return 'second'")
    done = author.run("deploy", "edited")
    uploads = [line for line in done.stderr.splitlines() if line.startswith(("Upload", "Copy"))]
    assert uploads == ["Uploading the code layer, 1 kB"]
    assert told(server, "edited") == "second"
    author.ok("rollback", "edited", "-y")
    assert told(server, "edited") == "first"


def test_a_rebuild_takes_up_a_changed_base_image(author, server):
    base = f"{REGISTRY}/python:moving"
    body = "import os; return os.environ['EDITION']"
    write_project(author, "rebased", body, config=f"base_image: {base}")
    for edition, options in (("first", ()), ("second", ("--rebuild",))):
        call("crane", "mutate", BASE_IMAGE, "--env", f"EDITION={edition}", "--tag", base)
        author.ok("deploy", "rebased", *options)
    assert told(server, "rebased") == "second"


def test_a_missing_base_image_is_named(author):
    write_project(author, "baseless", config=f"base_image: {BASE_IMAGE}-missing")
    assert f"no image {REGISTRY}/python at lab-missing" in author.refused("deploy", "baseless")


def test_a_deploy_without_an_image_is_refused(author):
    write_project(author, "plain")
    assert "plain has no image" in author.refused("deploy", "plain", "--target", "bare")


def test_an_image_that_cannot_be_pulled_fails_its_deploy_with_the_cause(author, tmp_path):
    write_project(author, "unpulled")
    bundle = Selection(author.root).named(["unpulled"])[0].bundle(print)
    missing = f"{REGISTRY}/team/unpulled@sha256:{'0' * 64}"
    with (file := tmp_path / "unpulled.zip").open("wb") as packed:
        bundle.plus(IMAGE, missing.encode()).pack(packed)
    refusal = author.refused("deploy", file)
    assert "did not start" in refusal
    assert missing in refusal
