import asyncio
import os
import platform
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from dexaflow.model.errors import UserError
from dexaflow.workspace import dexaflow_home, find_project
from dexaflow.workspace.environment_folders import READY, hold
from dexaflow.workspace.environments import Environment, prepare_environment
from tests.support.files import DAG


@pytest.fixture
def project(write, root, monkeypatch):
    """Makes projects that can install only the wheels in `wheels/`."""
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    (root / "wheels").mkdir()

    def project(name, *lines, config=""):
        text = "\n".join(["--no-index", "--find-links ../wheels", *lines])
        files = {"dag.py": DAG, "requirements.txt": text, "dexaflow.yaml": config}
        return find_project(write({f"{name}/{f}": text for f, text in files.items()}) / name)

    return project


def wheel(name, version):
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    files[f"{info}/RECORD"] = "".join(f"{file},,\n" for file in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"wheels/{name}-{version}-py3-none-any.whl", "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)


def output(python, code):
    return subprocess.check_output([python, "-c", code], text=True).strip()


async def test_nothing_is_built_for_a_project_that_needs_nothing_more(project):
    running = "python_version: {}.{}".format(*sys.version_info)
    environment = await prepare_environment(project("a", "apache-airflow==2.9", config=running))
    assert environment.python == Path(sys.executable)
    assert "requirements.txt:3: Dexaflow runs apache-airflow 3" in environment.warnings[0]


async def test_conflicting_pins_work_side_by_side_and_equal_ones_share_a_build(project):
    wheel("tiny", "1.0")
    wheel("tiny", "2.0")
    wheel("tabulate", "99.0")  # Airflow has this too
    progress = []
    projects = [
        project("a", "tiny==1.0"),
        project("b", "tiny==1.0"),
        project("c", "tiny==2.0", "tabulate==99.0"),
    ]
    a, b, c = await asyncio.gather(*(prepare_environment(p, progress.append) for p in projects))
    assert a == b != c
    assert progress.count("Adding Dexaflow and Airflow") == 2

    code = "import tiny, tabulate; print(tiny.VERSION, hasattr(tabulate, 'VERSION'))"
    assert list(a.python.parents[1].glob("lib/*/site-packages/__pycache__/tiny.*.pyc"))
    assert (output(a.python, code), output(c.python, code)) == ("1.0 False", "2.0 True")
    assert output(sys.executable, "import tabulate; print(hasattr(tabulate, 'VERSION'))") == "False"

    # Ours are there, but not what merely lies beside them.
    code = "from importlib.util import find_spec as f; print(*map(bool, map(f, NAMES)))"
    names = "['dexaflow.runtime', 'airflow', 'mypy']"
    assert output(a.python, code.replace("NAMES", names)) == "True True False"
    assert str(a.python.parent) in (a.python.parent / "pytest").read_text()
    assert a.activated({"PATH": "/bin"})["PATH"] == f"{a.python.parent}:/bin"


async def test_a_failed_install_gives_uvs_cause_and_leaves_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))
    with pytest.raises(UserError, match=r"(?s)environment of a\..*absent"):
        await prepare_environment(project("a", "absent==1"))
    assert not list(dexaflow_home().glob("environments/*/"))


async def test_pips_options_count_and_a_pyproject_above_does_not(project, write, root, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(root / "home"))
    write({"pyproject.toml": '[tool.uv]\nconstraint-dependencies = ["tiny==5"]'})
    wheel("tiny", "1.0")
    wheel("tiny", "2.0rc1")
    options = "--pre", "--trusted-host packages.example.com", "--require-hashes"

    environment = await prepare_environment(project("a", *options, "tiny"))

    assert output(environment.python, "import tiny; print(tiny.VERSION)") == "2.0rc1"
    assert "only those given are checked" in environment.warnings[0]


async def test_a_cancelled_build_leaves_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))
    build = asyncio.create_task(prepare_environment(project("a", "x"), lambda _: build.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await build
    assert not list(dexaflow_home().glob("environments/*/"))


async def test_a_python_that_cannot_be_had_stops_only_a_project_with_dependencies(project):
    config = "python_version: 3.11.999"
    environment = await prepare_environment(project("a", config=config))
    assert environment.python == Path(sys.executable)
    assert f"runs on Python {platform.python_version()}, not 3.11.999" in environment.warnings[0]
    with pytest.raises(UserError, match=r"Python 3\.11\.999 on .*change python_version"):
        await prepare_environment(project("b", "tiny", config=config))


async def test_a_new_environment_removes_those_that_nobody_has_or_has_lately_used(project):
    parent = dexaflow_home() / "environments"
    for name in ("held", "let-go", "old", "interrupted"):
        (parent / name / "bin").mkdir(parents=True)
        (parent / name / "bin" / "python").touch()
    users = {name: Environment(name, parent / name) for name in ("held", "let-go", "old")}
    for name in users:
        (parent / name / READY).touch()
        assert hold(parent / name, users[name])
    del users["old"]
    for mark in parent.glob(f"*/{READY}"):
        os.utime(mark, (0, 0))
    del users["let-go"]
    wheel("tiny", "1.0")

    new = await prepare_environment(project("a", "tiny"))

    left = {folder.name for folder in parent.iterdir() if folder.is_dir()}
    assert left == {"held", "let-go", new.key}
