"""Turns a project's requirements into what uv is asked for, with our pins in first place."""

import os
import re
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from urllib.parse import unquote

from msgspec import Struct
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from dexaflow.workspace.installation import BUNDLED, DEXAFLOW, PINNED
from dexaflow.workspace.problems import InvalidFilesError, Problem, quoted
from dexaflow.workspace.requirements import RequirementLine, read_requirements

_OPTION = re.compile(r"(--[a-z-]+|-[a-z])[\s=]*(.*)")
_LONG_NAMES = {
    "-r": "--requirement",
    "-c": "--constraint",
    "-e": "--editable",
    "-f": "--find-links",
}
_LOCAL_PACKAGE = re.compile(
    r"(?P<name>[\w.\[\], -]+@\s*)?(?P<scheme>file:(//)?)?(?P<path>[^;\[]+?)(?P<rest>\s*[;\[].*)?"
)
_AIRFLOW_CONSTRAINTS = re.compile(r"/apache/airflow/constraints-([^/]+)/")


class LocalPackage(Struct, frozen=True):
    path: Path
    editable: bool


class InstallPlan(Struct):
    """Lines for requirements files, in which every path is absolute."""

    packages: list[str] = []
    constraints: list[str] = []
    options: list[str] = []  # indexes and the like
    flags: list[str] = []  # options that uv ignores in a file, and takes on its command line
    local_packages: list[LocalPackage] = []
    files: list[Path] = []  # other files and folders that the lines name
    warnings: list[Problem] = []


def plan_install(lines: Iterable[RequirementLine]) -> InstallPlan:
    planner = _Planner()
    for line in lines:
        planner.add(line, planner.plan.packages, including=(line.file,))
    if planner.problems:
        raise InvalidFilesError(*planner.problems)
    return planner.plan


class _Planner:
    def __init__(self) -> None:
        self.plan = InstallPlan()
        self.problems: list[Problem] = []

    def add(self, line: RequirementLine, into: list[str], including: tuple[Path, ...]) -> None:
        """`including` is the chain of files that led to this line."""
        option = _OPTION.fullmatch(line.text)
        name, value = (_LONG_NAMES.get(option[1], option[1]), option[2]) if option else ("", "")
        value = value.strip("\"'")
        if name in ("--requirement", "--constraint"):
            target = into if name == "--requirement" else self.plan.constraints
            self._include(line, value, target, including)
        elif name == "--editable":
            into.append(f"-e {self._local(line, value, including, editable=True) or value}")
        elif name == "--find-links" and not _is_remote(value):
            self.plan.files.append(folder := _located(value, including))
            self.plan.options.append(f"{name} {folder.as_uri()}")
        elif name in ("--pre", "--trusted-host"):
            self.plan.flags.append(f"{name}={value}" if value else name)
        elif name == "--require-hashes":
            message = "Dexaflow's own packages have no hashes, so only those given are checked."
            self.plan.warnings.append(line.problem(message))
        elif name:
            self.plan.options.append(line.text)
        elif text := self._local(line, line.text, including) or self._named(line):
            into.append(text)

    def _include(
        self, line: RequirementLine, name: str, into: list[str], including: tuple[Path, ...]
    ) -> None:
        if _is_remote(name):
            self._include_remote(line, name, into)
        elif (file := _located(name, including)) in including:
            self.problems.append(line.problem(f"{quoted(name)} includes itself. Remove this line."))
        elif not os.access(file, os.F_OK):
            self.problems.append(line.problem(f"there is no file {quoted(name)}."))
        else:
            self.plan.files.append(file)
            for inner in read_requirements(file):
                self.add(inner, into, (*including, file))

    def _include_remote(self, line: RequirementLine, url: str, into: list[str]) -> None:
        ours = metadata.version("apache-airflow")
        if (match := _AIRFLOW_CONSTRAINTS.search(url)) and match[1] != ours:
            message = f"these constraints are left out, since Dexaflow runs Airflow {ours}."
            self.plan.warnings.append(line.problem(message))
        else:
            into.append(f"-r {url}")

    def _local(
        self, line: RequirementLine, text: str, including: tuple[Path, ...], editable: bool = False
    ) -> str | None:
        """The line with an absolute URL, if it names a folder or an archive on this machine."""
        match = _LOCAL_PACKAGE.fullmatch(text)
        if not match or _is_remote(text):
            return None
        name = unquote(match["path"]) if match["scheme"] else match["path"]
        if not (
            editable
            or match["scheme"]
            or "/" in name
            or re.search(r"^\.|\.(whl|zip|tar\.gz)$", name)
        ):
            return None
        path = _located(name, including)
        if not os.access(path, os.F_OK):
            self.problems.append(line.problem(f"there is no package at {quoted(name)}."))
        self.plan.local_packages.append(LocalPackage(path, editable))
        rest = (match["rest"] or "").replace(";", " ;", 1)
        return f"{match['name'] or ''}{path.as_uri()}{rest}"

    def _named(self, line: RequirementLine) -> str | None:
        try:
            requirement = Requirement(re.split(r"\s+--", line.text)[0])
        except InvalidRequirement:
            if not _is_remote(line.text) and "${" not in line.text:
                message = f'{quoted(line.text)} is not a requirement, such as "pandas==2.3.1".'
                self.problems.append(line.problem(message))
            return line.text
        name = canonicalize_name(requirement.name)
        if name not in (DEXAFLOW, *PINNED, *BUNDLED):
            return line.text
        ours = metadata.version(name)
        if name in BUNDLED and _wants_newer(requirement, Version(ours)):
            return line.text
        if requirement.url or not requirement.specifier.contains(ours, prereleases=True):
            message = f"Dexaflow runs {name} {ours}, which is used in place of this version."
            self.plan.warnings.append(line.problem(message))
        if name == DEXAFLOW or not requirement.extras:
            return None
        return f"{name}[{','.join(sorted(requirement.extras))}]"


def _wants_newer(requirement: Requirement, ours: Version) -> bool:
    return any(
        clause.operator in ("==", "~=", ">=", ">")
        and Version(clause.version.removesuffix(".*")) > ours
        for clause in requirement.specifier
    )


def _is_remote(text: str) -> bool:
    return re.search(r"(?<!\bfile)://|^\$\{", text) is not None


def _located(name: str, including: tuple[Path, ...]) -> Path:
    """From the folder of the line's own file, or else from that of a file that includes it."""
    name = name.removeprefix("file://")
    paths = [Path(os.path.normpath(file.parent / name)) for file in reversed(including)]
    return next((path for path in paths if os.access(path, os.F_OK)), paths[0])
