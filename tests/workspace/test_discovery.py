import runpy
from importlib.metadata import distribution
from pathlib import Path

import pytest

from dexaflow.model.errors import UserError
from dexaflow.model.settings import Settings
from dexaflow.workspace import find_dag_files
from tests.support.files import DAG

FILES = ["a.py", "old_a.py", "x/a.py", "x/old_b.py", "x/y/c.py", "x/y/keep.py", "y/c.py", "z/x.py"]


def found(root, **settings):
    return [str(file.relative_to(root)) for file in find_dag_files(root, Settings(**settings))]


@pytest.fixture(scope="module")
def airflows_walk():
    """Its module stands alone, which saves importing all of Airflow."""
    module = "airflow/_shared/module_loading/file_discovery.py"
    file = distribution("apache-airflow-core").locate_file(module)
    return runpy.run_path(str(file))["find_path_from_directory"]


@pytest.mark.parametrize("place", [".", "x"])
@pytest.mark.parametrize(
    ("syntax", "patterns"),
    [
        ("glob", "old_*  # retired"),
        ("glob", "/a.py\r\ny/"),
        ("glob", "*.py\n!keep.py"),
        ("glob", "y\n!y/c.py"),
        ("glob", "**/y/*\n!**/keep.py"),
        ("glob", "x/y\na.py/\n/"),
        ("regexp", "old_\n^y"),
        ("regexp", "x/.*c\n(unclosed"),
        ("regexp", r"^(?!x\b).*c\.py"),
    ],
)
def test_airflowignore_works_as_on_airflow(write, airflows_walk, place, syntax, patterns):
    root = write(dict.fromkeys(FILES, DAG) | {f"{place}/.airflowignore": patterns})
    expected = sorted(map(Path, airflows_walk(root, ".airflowignore", syntax)))
    assert find_dag_files(root, Settings(dag_ignore_file_syntax=syntax)) == expected


def test_a_pattern_that_backtracks_for_ever_is_named(write):
    root = write({f"{'a' * 60}.py": DAG, ".airflowignore": "(a|aa)+$"})
    with pytest.raises(UserError, match=r"airflowignore: the pattern .* more than the limit"):
        found(root, dag_ignore_file_syntax="regexp")


def test_a_pattern_whose_braces_can_be_read_in_two_ways_is_named(write):
    root = write({"a.py": DAG, ".airflowignore": "{d}x"})
    with pytest.raises(UserError, match=r"airflowignore: the pattern .* Escape its brackets"):
        found(root, dag_ignore_file_syntax="regexp")


def test_safe_mode_passes_over_files_that_do_not_look_like_dags(write):
    root = write({"a.py": "AIRFLOW Asset", "b.py": "airflow", "c.zip": "", "d.txt": DAG})
    assert found(root) == ["a.py", "c.zip"]
    assert found(root, dag_discovery_safe_mode=False) == ["a.py", "b.py", "c.zip"]


def test_links_are_followed_but_not_in_circles(write):
    root = write({"dags/a.py": DAG, "elsewhere/b.py": DAG})
    links = {"shared": "../elsewhere", "up": ".", "gone.py": "nowhere", "self.py": "self.py"}
    for name, target in links.items():
        (root / "dags" / name).symlink_to(target)
    assert found(root / "dags") == ["a.py", "shared/b.py"]


def test_tools_files_are_no_dags(write, monkeypatch):
    junk = ["env/pyvenv.cfg", "env/a.py", ".ipynb_checkpoints/a.py", "._a.py", "state/a.py"]
    root = write(dict.fromkeys([*junk, "a.py"], DAG))
    monkeypatch.setenv("DEXAFLOW_HOME", str(root / "state"))
    assert found(root) == ["a.py"]
