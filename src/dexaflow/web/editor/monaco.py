"""Finds the Monaco editor in Airflow's UI bundle, which uses it to show code.

The bundle's file names hold hashes, and its styles are put in place by the first statement of its
main script. Airflow is pinned, and a browser test fails if a new release lays this out otherwise.
"""

import re
from pathlib import Path

# What the page imports as "monaco/NAME".
_MODULES = ("editor", "findController", "folding", "python", "yaml", "sql", "shell", "markdown")
_STYLES = re.compile(r"\(function\(\)\{try\{if\(typeof document.*?\}\}\)\(\);", re.DOTALL)
_HASH = "-????????"


def import_map(assets: Path, url: str) -> dict[str, str]:
    """`url` is where the folder `assets` is served."""
    files = {name: _largest(assets, f"{name}{_HASH}.js") for name in (*_MODULES, "editor.worker")}
    files["codicon"] = _largest(assets, f"codicon{_HASH}.css")
    return {f"monaco/{name}": f"{url}/{file.name}" for name, file in files.items()}


def styles_script(assets: Path) -> str:
    found = _STYLES.search(_largest(assets, f"index{_HASH}.js").read_text(encoding="utf-8"))
    assert found, "the UI bundle no longer begins with its styles"
    return found[0]


def _largest(assets: Path, pattern: str) -> Path:
    """A smaller namesake only points to it."""
    return max(assets.glob(pattern), key=lambda file: file.stat().st_size)
