"""Finds the files that may hold Dags, by Airflow's rules."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from dexaflow.model.settings import Settings
from dexaflow.workspace.home import home_path
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted, read_text

IGNORE_FILE = ".airflowignore"

_MATCH_SECONDS = 1
_TOOL_FOLDERS = frozenset(
    {
        ".git",
        ".hg",
        ".svn",
        ".idea",
        ".vscode",
        ".ipynb_checkpoints",
        ".mypy_cache",
        ".pytest_cache",
        ".ruff_cache",
        ".tox",
        ".nox",
        ".venv",
        ".dexaflow",
        "__pycache__",
        "node_modules",
    }
)
# Swap, lock, backup and half-saved files of Vim, Emacs, JetBrains, GNOME, sed and macOS.
_DROPPING = re.compile(
    r"\.#.*|#.*#|.*~|\..*\.sw[a-px]|4913|.*___jb_\w+___|\.goutputstream-.*|sed(?=.*[A-Z])[A-Za-z0-9]{6}"
    r"|.*\.tmp(\.[0-9.]+)?|\.DS_Store|\._.*"
)


def is_tool_folder(folder: Path) -> bool:
    """Version control, caches and virtual environments: never the user's source."""
    return (
        folder.name in _TOOL_FOLDERS
        or folder.name.startswith("..")  # where a Kubernetes mount keeps second copies
        or folder.name.endswith(".egg-info")
        or os.access(folder / "pyvenv.cfg", os.F_OK)
    )


def is_dropping(name: str) -> bool:
    return _DROPPING.fullmatch(name) is not None


def find_dag_files(folder: Path, settings: Settings, skip: Collection[Path] = ()) -> list[Path]:
    """The Python files and zip archives to import, in order, leaving out the folders in `skip`.

    `folder` may also be one file.
    """
    files = [folder] if folder.is_file() else walk(folder, settings, lambda sub: sub not in skip)
    return sorted(file for file in files if _may_hold_dags(file, settings.dag_discovery_safe_mode))


def _may_hold_dags(file: Path, safe_mode: bool) -> bool:
    suffix = file.suffix.lower()
    if suffix != ".py" or not safe_mode:
        return suffix in (".py", ".zip")
    try:
        source = file.read_bytes().lower()
    except OSError:
        return file.exists()  # its import will say why it cannot be read
    return b"airflow" in source and (b"dag" in source or b"asset" in source)


class _Rule(Struct, frozen=True):
    matches: Callable[[Path, bool], bool]  # of a path, and whether that is a folder
    ignores: bool = True


def walk(base: Path, settings: Settings | None, enter: Callable[[Path], bool]) -> Iterator[Path]:
    """The user's files under `base`, through links, in the folders for which `enter` is true.

    `.airflowignore` files count, unless `settings` is None.
    """
    home = home_path()

    def visit(folder: Path, rules: list[_Rule], above: frozenset[Path]) -> Iterator[Path]:
        real = folder.resolve()
        if real in above:  # a link that leads back up
            return
        if settings and os.access(folder / IGNORE_FILE, os.R_OK):
            rules = rules + _read_rules(folder, base, settings)
        for entry in _entries(folder):
            path, is_folder = folder / entry.name, entry.is_dir()
            if _is_ignored(path, is_folder, rules):
                continue
            if not is_folder:
                if entry.is_file() and not is_dropping(entry.name):
                    yield path
            elif path != home and not is_tool_folder(path) and enter(path):
                yield from visit(path, rules, above | {real})

    return visit(base, [], frozenset())


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    """What can be reached: a folder may be closed to us, vanish, or hold a link to itself.

    A name that is not UTF-8 is passed over, since it could be neither stored nor sent.
    """
    entries = []
    with suppress(OSError), os.scandir(folder) as listing:
        for entry in listing:
            with suppress(OSError, UnicodeError):
                entry.is_dir()
                entry.name.encode()
                entries.append(entry)
    return sorted(entries, key=lambda entry: entry.name)


def _is_ignored(path: Path, is_folder: bool, rules: Sequence[_Rule]) -> bool:
    return next((rule.ignores for rule in reversed(rules) if rule.matches(path, is_folder)), False)


def _read_rules(folder: Path, base: Path, settings: Settings) -> list[_Rule]:
    rules = []
    for line in read_text(folder / IGNORE_FILE).split("\n"):
        pattern = line.partition("#")[0].rstrip()
        # Airflow, too, passes over a pattern that it cannot compile.
        with suppress(re.error, ValueError):
            if pattern and settings.dag_ignore_file_syntax == "regexp":
                rules.append(_regexp_rule(pattern, base, folder / IGNORE_FILE))
            elif pattern.strip("/"):
                rules.append(_glob_rule(pattern, folder))
    return rules


def _regexp_rule(pattern: str, base: Path, file: Path) -> _Rule:
    """`re` says what is a pattern, as on Airflow, but nothing can stop it once it backtracks."""
    import regex

    try:
        regexp = regex.compile(re.compile(pattern).pattern)
    except regex.error as error:
        message = f"the pattern {quoted(pattern)} is unclear: {error}. Escape its brackets."
        raise InvalidFilesError(Problem(file, None, message)) from None

    def matches(path: Path, _is_folder: bool) -> bool:
        name = str(path.relative_to(base))
        try:
            return regexp.search(name, timeout=_MATCH_SECONDS) is not None
        except TimeoutError:
            message = (
                f"the pattern {quoted(pattern)} took more than the limit of {_MATCH_SECONDS} s "
                f"on {quoted(name)}. Write it without a repetition inside another."
            )
            raise InvalidFilesError(Problem(file, None, message)) from None

    return _Rule(matches)


def _glob_rule(pattern: str, folder: Path) -> _Rule:
    from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

    glob = GitIgnoreSpecPattern(pattern)
    anchored = "/" in pattern.rstrip("/")

    def matches(path: Path, is_folder: bool) -> bool:
        if glob.include is None or (pattern.endswith("/") and not is_folder):
            return False
        name = path.relative_to(folder).as_posix() if anchored else path.name
        return glob.match_file(f"{name}/" if is_folder else name) is not None

    return _Rule(matches, ignores=bool(glob.include))
