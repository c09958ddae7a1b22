import base64
import json
import subprocess
import zipfile

import pytest

from dexaflow.deploy.bundle import IMAGE
from dexaflow.deploy.selection import Selection
from tests.cluster.lab import BASE_IMAGE, REGISTRY, call
from tests.support.ports import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

DAG = """
    from airflow.sdk import DAG, task

    with DAG("{name}"):
        @task({arguments})
        def tell():
            {body}

        tell()
"""


def write_project(author, name, body="pass", arguments="", config="{}"):
    dag = DAG.format(name=name, body=body, arguments=arguments)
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


def test_what_is_pushed_is_a_valid_image_with_the_digest_that_was_built(author):
    write_project(author, "built")
    digest = author.ok("build", "built").strip()
    pushed = author.ok("push", "built").strip()
    assert pushed == f"{REGISTRY}/team/built@{digest}"
    assert "PASS" in call("crane", "validate", "--fast", "--remote", pushed)


def test_a_push_uses_dockers_stored_login(author, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    (users := tmp_path / "users").write_text(
        "ci:$2b$04$3lFQCOXgp3vHb3RJM6F4x.1J7N35v3Po6iTnJT4iT2zIumW5KeIW2\n"
    )
    config = {
        "version": "0.1",
        "http": {"addr": address},
        "storage": {"filesystem": {"rootdirectory": str(tmp_path / "blobs")}},
        "auth": {"htpasswd": {"realm": "lab", "path": str(users)}},
    }
    (file := tmp_path / "registry.yaml").write_text(json.dumps(config))
    write_project(author, "guarded")
    push = ("push", "guarded", "--registry", address)
    assert "Cannot reach the registry" in author.refused(*push)
    with (log := tmp_path / "log").open("w") as output:
        registry = subprocess.Popen(
            ["docker-registry", "serve", file], stdout=output, stderr=output
        )
    try:
        eventually(lambda: "listening on" in log.read_text())
        assert "docker login" in author.refused(*push, HOME=str(tmp_path))
        (tmp_path / ".docker").mkdir()
        login = {"auths": {address: {"auth": base64.b64encode(b"ci:sesame").decode()}}}
        (tmp_path / ".docker" / "config.json").write_text(json.dumps(login))
        assert author.ok(*push, HOME=str(tmp_path)).startswith(f"{address}/guarded@sha256:")
    finally:
        registry.kill()
        registry.wait()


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


def test_a_task_with_a_pod_override_is_refused(author):
    write_project(author, "asking", arguments="executor_config={'pod_override': {}}")
    assert "'tell' sets executor_config['pod_override']" in author.refused("deploy", "asking")
