"""The pages for users, followed from top to bottom on the real product."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

from tests.docs.pages import ROOT, Page
from tests.docs.reader import Reader

pytestmark = pytest.mark.slow

_IN_A_WORKSPACE = ["dexaflow workspace init sales", "cd sales", "dexaflow new daily_sales"]
_IN_AN_AIRFLOW_REPO = ["mv examples/orders ~", "cd ~/orders"]
_PUSHED = [
    "git init -q && git add . && git -c user.name=a -c user.email=a@example.com commit -qm first",
    "git update-ref refs/remotes/origin/main HEAD",
]
_WITH_LITE = ["cd examples", "dexaflow lite"]

# Each page, and what its reader has done before, starting in a fresh clone.
PAGES = {
    "README.md": [],
    "docs/installing.md": [],
    "docs/tutorial.md": ["cd"],
    "docs/examples.md": [],
    "docs/authoring.md": ["cd"],
    "docs/workspaces.md": ["cd"],
    "docs/configuration.md": ["cd", *_IN_A_WORKSPACE],
    "docs/testing.md": _IN_AN_AIRFLOW_REPO,
    "docs/moving-from-airflow.md": _IN_AN_AIRFLOW_REPO,
    "docs/lite.md": ["cd examples"],
    "docs/scheduling.md": _WITH_LITE,
    "docs/api.md": _WITH_LITE,
    "docs/operating.md": [*_WITH_LITE, "echo secret | tee token.txt > password.txt"],
    "docs/deploying.md": ["cd examples", *_PUSHED],
}


@pytest.fixture
def clone(tmp_path):
    for name in ("src", "examples"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / name, tmp_path / "clone" / name, ignore=ignore)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture
def environ(tmp_path):
    """An empty home. `dexaflow` and `uv run` are this checkout's, until a page installs its own."""
    home = tmp_path / "home"
    home.mkdir()
    cache = subprocess.check_output([find_uv_bin(), "cache", "dir"], text=True).strip()
    ours = ("AIRFLOW", "DEXAFLOW", "PYTEST", "VIRTUAL_ENV", "XDG_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
        "HOME": str(home),
        "PATH": f"{home}/.local/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "UV_CACHE_DIR": cache,
        "UV_PROJECT_ENVIRONMENT": sys.prefix,
        "UV_NO_SYNC": "1",
        "UV_COMPILE_BYTECODE": "0",
    }


@pytest.mark.parametrize("name", PAGES)
def test_a_page_can_be_followed(name, clone, environ, tmp_path, request):
    replacements = {
        "pytest -n 2": "pytest -n 2 --version",  # the suite cannot run itself
        "dexaflow auth login": "echo $PASSWORD | dexaflow auth login",
        "--host 0.0.0.0": "--host 127.0.0.1",
        "https://dexaflow.example.com": "http://127.0.0.1:8080",
    }
    if name == "docs/deploying.md":
        database = request.getfixturevalue("postgres").create_database()
        replacements["postgresql://dexaflow:password@db.internal/dexaflow"] = database
    reader = Reader(clone, environ, tmp_path, replacements)
    try:
        for line in PAGES[name]:
            reader.type(line)
        reader.follow(Page(name))
    finally:
        reader.stop_server()
