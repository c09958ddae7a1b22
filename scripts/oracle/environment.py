"""Virtual environments with other systems, and no Dexaflow: our hooks would alter Airflow."""

import fcntl
import hashlib
import os
import subprocess
import sys
import tomllib
from collections.abc import Sequence
from pathlib import Path

from uv import find_uv_bin

PYPROJECT = Path(__file__).parents[2] / "pyproject.toml"
# The versions come from the project's constraints. uv serves `@task.virtualenv`.
REQUIREMENTS = ("apache-airflow", "asyncpg", "psycopg[binary]", "psycopg2-binary", "uv")


def airflow_environment() -> Path:
    return environment(REQUIREMENTS, project_pins())


def project_pins() -> list[str]:
    return list(tomllib.loads(PYPROJECT.read_text())["tool"]["uv"]["constraint-dependencies"])


def environment(requirements: Sequence[str], pins: Sequence[str] = ()) -> Path:
    """The environment's folder. It is built once for each Python, requirements and constraints."""
    key = hashlib.sha256(repr((sys.version, requirements, pins)).encode()).hexdigest()[:12]
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dexaflow-oracle"
    cache.mkdir(parents=True, exist_ok=True)
    folder = cache / key
    with (cache / f"{key}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            _build(folder, requirements, pins)
            (folder / "complete").touch()
    return folder


def _build(folder: Path, requirements: Sequence[str], pins: Sequence[str]) -> None:
    print(f"Installing {requirements[0]} into {folder}", file=sys.stderr)
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--clear", "--python", sys.executable, folder], check=True)
    constraints = folder / "constraints.txt"
    constraints.write_text("\n".join(pins))
    install = ["pip", "install", "--compile-bytecode", "--constraints", constraints]
    subprocess.run([*uv, *install, "--python", folder, *requirements], check=True, cwd=folder)
