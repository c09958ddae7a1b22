import stat

import pytest

from dexaflow.model.errors import NotFoundError
from dexaflow.workspace import BrokenProject, find_project, find_workspace, state_folder
from dexaflow.workspace.validation import validate
from tests.support.files import DAG

REPO = {
    "dags/a.py": DAG,
    "dags/team/dag.py": DAG,
    "dags/team/words.py": "",
    "include/sql/q.sql": "",
    "plugins/macros.py": DAG,
    "requirements.txt": "# tools\npandas \\\n  ==2.3  # pinned\n",
}


def names(project):
    return [str(file.relative_to(project.root)) for file in project.dag_files]


@pytest.mark.parametrize("start", [".", "dags", "include/sql"])
def test_an_airflow_repo_is_one_project(write, start):
    root = write(REPO)
    project = find_project(root / start)
    assert (project.root, project.dags_folder) == (root, root / "dags")
    assert names(project) == ["dags/a.py", "dags/team/dag.py"]
    assert project.sys_path == (root / "dags", root, root / "plugins")
    assert [(r.text, r.line) for r in project.requirements] == [("pandas   ==2.3", 2)]


@pytest.mark.parametrize("path", ["dags/team", "dags/team/dag.py"])
def test_a_path_in_a_repo_narrows_the_files_and_keeps_the_root(write, path):
    assert names(find_project(write(REPO) / path)) == ["dags/team/dag.py"]


def test_a_bare_folder_is_one_project(write):
    root = write({"a.py": DAG, "sub/b.py": DAG, "tests/test_a.py": DAG})
    (project,) = find_workspace(root).projects()
    assert (names(project), project.sys_path) == (["a.py", "sub/b.py"], (root,))


def test_a_dags_folder_at_home_does_not_make_home_a_project(write, monkeypatch):
    root = write({"dags/a.py": DAG})
    monkeypatch.setenv("HOME", str(root))
    assert find_project(root / "dags/a.py").root == root / "dags"


def test_a_broken_project_hides_no_other(write):
    root = write(
        {
            "dexaflow.workspace.yaml": "",
            "dags/bad/dexaflow.yaml": "tags: [",
            "dags/good/dag.py": "",
            "dags/good/sql/q.sql": "",
            "dags/good/test_dag.py": DAG,
            "dags/team/good/dag.py": DAG,
            "dags/loose.py": DAG,
            ".venv/lib/dag.py": DAG,
        }
    )
    bad, good, nested, rest = find_workspace(root / "dags/good/sql").projects()
    assert isinstance(bad, BrokenProject)
    assert [p.name for p in (bad, good, nested, rest)] == ["bad", "good", "team.good", "repo"]
    assert (names(good), names(rest)) == (["dag.py"], ["dags/loose.py"])


def test_declared_dependencies_replace_requirements_txt(write):
    root = write({"dag.py": DAG, "requirements.txt": "pandas", "dexaflow.yaml": "dependencies: []"})
    assert find_project(root).requirements == ()


def test_an_included_package_can_be_imported(write):
    root = write(
        {"a/dag.py": DAG, "a/dexaflow.yaml": "include_paths: [../lib/x]", "lib/x/y.py": ""}
    )
    assert root / "lib" in find_project(root / "a").sys_path


def test_a_missing_path_is_named(root):
    with pytest.raises(NotFoundError, match="nowhere"):
        find_project(root / "nowhere")


def test_each_workspace_has_one_private_state_folder(root, tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))
    (tmp_path / "link").symlink_to(root)
    assert state_folder(root) == state_folder(tmp_path / "link") != state_folder(root / "repo")
    assert stat.S_IMODE((tmp_path / "home").stat().st_mode) == 0o700


def test_a_dag_file_that_its_project_does_not_load_is_warned_of(write):
    declares = "from airflow.sdk import DAG\nwith DAG('x'): pass"
    files = {"dag.py": "from used import *", "used.py": declares, "second.py": declares}
    root = write({"dexaflow.yaml": "", "shared.py": "import airflow", **files})

    assert [warning.file.name for warning in validate(root).warnings] == ["second.py"]
