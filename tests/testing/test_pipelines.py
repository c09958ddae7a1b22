import json
import shutil
import subprocess
from itertools import pairwise
from types import SimpleNamespace

import pytest
import yaml

from dexaflow.model.errors import UserError
from dexaflow.testing import pipelines
from dexaflow.testing.pipelines import Service, own_source, write_pipeline
from tests.support.files import DAG, write_files

STAGES = ["lint", "integrity-and-unit", "integration", "deploy"]
SOURCE = "git+https://example.com/dexaflow.git@1a2b"


@pytest.fixture
def workspace(tmp_path):
    """Below the root of its git repository."""
    return write_files(tmp_path, {".git/HEAD": "", 'data "eng"/dags/a.py': DAG}) / 'data "eng"'


def test_each_github_job_needs_the_one_before(workspace):
    file = write_pipeline(Service.GITHUB, workspace, SOURCE, overwrite=False)

    workflow = yaml.safe_load(file.read_text())
    assert file == workspace.parent / ".github/workflows/dexaflow.yml"
    assert list(workflow["jobs"]) == STAGES
    assert all(workflow["jobs"][later]["needs"] == earlier for earlier, later in pairwise(STAGES))
    assert workflow["env"]["DEXAFLOW_SOURCE"] == SOURCE
    assert workflow["defaults"]["run"]["working-directory"] == workspace.name


@pytest.mark.skipif(not shutil.which("actionlint"), reason="needs actionlint")
@pytest.mark.parametrize("source", [SOURCE, None])
def test_actionlint_accepts_the_github_file(workspace, source):
    file = write_pipeline(Service.GITHUB, workspace, source, overwrite=False)

    done = subprocess.run(["actionlint", file], capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr


def test_the_command_writes_gitlabs_stages_and_keeps_a_file_that_exists(user, workspace):
    output = user.dexaflow("ci", "init", "gitlab", "--source", SOURCE, cwd=workspace)

    pipeline = yaml.safe_load((workspace.parent / ".gitlab-ci.yml").read_text())
    assert pipeline["stages"] == [pipeline[job]["stage"] for job in STAGES] == STAGES
    assert "DEXAFLOW_TOKEN" in output
    assert "--force" in user.dexaflow("ci", "init", "gitlab", cwd=workspace, status=1)


def test_a_source_that_the_service_would_evaluate_is_refused(workspace):
    with pytest.raises(UserError, match="cannot go into a CI file"):
        write_pipeline(Service.GITHUB, workspace, "${{ secrets.KEY }}", overwrite=False)


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({}, None),
        ({"url": "file:///home/ada/dexaflow", "dir_info": {"editable": True}}, None),
        ({"url": "https://ada:secret@example.com/d.whl"}, "https://example.com/d.whl"),
        (
            {
                "url": "https://example.com/dexaflow.git",
                "vcs_info": {"vcs": "git", "commit_id": "1a2b"},
            },
            SOURCE,
        ),
    ],
)
def test_ci_installs_from_where_this_installation_came(monkeypatch, origin, source):
    installed = SimpleNamespace(read_text=lambda name: json.dumps(origin))
    monkeypatch.setattr(pipelines.metadata, "distribution", lambda name: installed)

    assert own_source() == source
