"""A virtual environment with the pinned Airflow, and no Dexaflow: our hooks would alter it."""

import fcntl
import hashlib
import os
import subprocess
import sys
import tomllib
from pathlib import Path

from uv import find_uv_bin

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
# The versions come from the project's constraints. uv serves `@task.virtualenv`.
REQUIREMENTS = ("apache-airflow", "asyncpg", "psycopg[binary]", "psycopg2-binary", "uv")


def airflow_environment() -> Path:
    """The environment's folder. It is built once for each Python and set of constraints."""
    pins = tomllib.loads(PYPROJECT.read_text())["tool"]["uv"]["constraint-dependencies"]
    key = hashlib.sha256(repr((sys.version, REQUIREMENTS, pins)).encode()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dexaflow-oracle"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / key
    with (cache / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            _build(folder, pins)
            (folder / "complete").touch()
    return folder


def _build(folder: Path, pins: list[str]) -> None:
    print(f"Installing Airflow into {folder}", file=sys.stderr)
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(pins))
    install = ["pip", "install", "--compile-bytecode", "--constraints", constraints]
    subprocess.run([*uv, *install, "--python", folder, *REQUIREMENTS], check=True, cwd=folder)
