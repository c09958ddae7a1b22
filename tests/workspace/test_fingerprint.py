import shutil

import pytest

from dexaflow.workspace.fingerprint import import_fingerprint
from tests.support.files import DAG

READ = ["include/used.py", "dags/query.sql", "dags/rows.json", "env/site-packages/library.py"]


def of(root):
    return import_fingerprint(root / "dags/a.py", [root / name for name in READ], root)


@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("dags/a.py", DAG, False),
        ("dags/b.py", DAG, False),
        ("dags/rows.json", "{}", False),
        ("include/unused.py", "1", False),
        ("env/site-packages/library.py", "1", False),
        ("dags/a.py", DAG + "1", True),
        ("dags/query.sql", "select 1", True),
        ("include/used.py", "1", True),
    ],
)
def test_only_the_source_that_was_read_changes_it(write, name, content, counts):
    root = write({"dags/a.py": DAG})
    before = of(root)
    write({name: content})
    assert (of(root) != before) is counts


def test_it_is_the_same_in_a_copy_of_the_workspace(write, tmp_path):
    root = write({"dags/a.py": DAG, "include/used.py": "1"})
    assert of(root) == of(shutil.copytree(root, tmp_path / "copy"))
