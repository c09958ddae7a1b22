import shutil

import pytest

from dexaflow.workspace import find_project
from dexaflow.workspace.fingerprint import fingerprint
from tests.support.files import DAG

FILES = {
    "dexaflow.workspace.yaml": "",
    ".gitignore": "target/",
    "dags/a/dag.py": DAG,
    "dags/a/dexaflow.yaml": "exclude_paths: [scratch]\ninclude_paths: [../../lib]",
    "lib/shared.py": "",
}


@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("dags/a/dag.py", DAG, False),
        ("dags/a/out/result.json", "{}", False),
        ("dags/a/target/compiled.sql", "select 1", False),
        ("dags/a/scratch/try.py", "1", False),
        ("dags/b/dag.py", DAG, False),
        ("include/unused.py", "1", False),
        ("dags/a/dag.py", DAG + "1", True),
        ("dags/a/sql/q.sql", "select 1", True),
        ("lib/shared.py", "1", True),
        ("include/used.py", "1", True),
    ],
)
def test_only_source_changes_it(write, name, content, counts):
    root = write(FILES)
    project, read = find_project(root / "dags/a"), [root / "include/used.py"]
    before = fingerprint(project, read)
    write({name: content})
    assert (fingerprint(project, read) != before) is counts


def test_it_is_the_same_in_a_copy_of_the_workspace(write, tmp_path):
    root = write(FILES)
    copy = shutil.copytree(root, tmp_path / "copy")
    assert fingerprint(find_project(root / "dags/a")) == fingerprint(find_project(copy / "dags/a"))
