"""Hashes of source code, which change when it does and at no other time."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from pathspec import GitIgnoreSpec

from dexaflow.workspace.discovery import walk

# Code and templates. Tasks write .json, .csv and .txt files, so those cannot count. Where a Dag
# is generated from one, the change shows in the Dag's spec, which is also part of a version.
_SOURCE_SUFFIXES = frozenset(
    {".py", ".sql", ".hql", ".sh", ".bash", ".j2", ".jinja", ".jinja2", ".yaml", ".yml"}
)
_PACKAGING_FILES = ("pyproject.toml", "setup.py", "setup.cfg")


def import_fingerprint(file: Path, read: Iterable[Path], workspace: Path) -> str:
    """Of one Dag file and the code that its import read: saving one Dag is no change to another."""
    own = (path for path in read if path.is_relative_to(workspace) and not _is_installed(path))
    return _digest(workspace, {file, *filter(_is_source, own)})


def package_fingerprint(path: Path, editable: bool) -> str:
    """Of a local package. An editable one is used where it lies, so its code does not count."""
    if path.is_file():
        return _digest(path.parent, [path])
    files = [path / name for name in _PACKAGING_FILES]
    if not editable:
        built = (path / "build", path / "dist")
        files += filter(_is_source, walk(path, None, lambda folder: folder not in built))
    return _digest(path, files)


def ignore_patterns(lines: Iterable[str]) -> GitIgnoreSpec:
    """Like git, passes over a line that is no valid pattern."""
    patterns = GitIgnoreSpec([])
    for line in lines:
        with suppress(ValueError):
            patterns += GitIgnoreSpec.from_lines([line])
    return patterns


def _is_source(file: Path) -> bool:
    return file.suffix.lower() in _SOURCE_SUFFIXES


def _is_installed(file: Path) -> bool:
    return "site-packages" in file.parts


def _digest(base: Path, files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for name, file in sorted((os.path.relpath(file, base), file) for file in files):
        # A file that is gone by now counts as gone.
        with suppress(OSError), file.open("rb") as content:
            digest.update(
                os.fsencode(f"{name}\0") + hashlib.file_digest(content, "sha256").digest()
            )
    return digest.hexdigest()
