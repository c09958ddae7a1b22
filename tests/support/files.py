"""Folders of files for tests."""

from pathlib import Path
from textwrap import dedent

# Enough for discovery. Tests that import a Dag write a real one.
DAG = "from airflow.sdk import DAG\n"


def write_files(root: Path, files: dict[str, str | bytes]) -> Path:
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).encode())
    return root
