"""The running installation of Dexaflow, from which each environment takes our packages.

Linking installed files is faster than installing them again, gives exactly the versions that run
here, and needs no package index for Dexaflow itself, whether it came from a wheel or is editable.
"""

import csv
import hashlib
import os
import shutil
import sys
from functools import cache
from importlib import metadata
from importlib.util import cache_from_source
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

DEXAFLOW = "dexaflow-py"
# The runtime patches these, so an environment has exactly our version of each.
PINNED = (
    "apache-airflow",
    "apache-airflow-core",
    "apache-airflow-task-sdk",
    "apache-airflow-providers-standard",
)
# Airflow brings these with it. Other providers may need newer ones, but never get older ones.
BUNDLED = (
    "apache-airflow-providers-common-compat",
    "apache-airflow-providers-common-io",
    "apache-airflow-providers-common-sql",
    "apache-airflow-providers-smtp",
)
# Of Dexaflow's other dependencies, a project may choose any version, except for these.
_NEEDED_BY_TASKS = ("msgspec",)


def our_requirements() -> list[str]:
    """What must hold in every environment."""
    own = map(Requirement, metadata.requires(DEXAFLOW) or [])
    return [
        *(f"{name}=={metadata.version(name)}" for name in PINNED),
        *(f"{name}>={metadata.version(name)}" for name in BUNDLED),
        *(str(r) if r.name in _NEEDED_BY_TASKS else r.name for r in own if not r.marker),
    ]


@cache
def identity() -> str:
    """Changes when Dexaflow, its Python or any package beside it is replaced."""
    dexaflow = metadata.distribution(DEXAFLOW)
    neighbours = sorted(path.name for path in _site(dexaflow).glob("*.dist-info"))
    facts = [sys.version, sys.base_prefix, dexaflow.read_text("RECORD"), neighbours]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


@cache
def distributions(python_version: str | None = None) -> tuple[metadata.Distribution, ...]:
    """Dexaflow and all that it depends on, but nothing else that happens to be installed.

    For another Python, it leaves out what only ours needs.
    """
    pythons: list[dict[str, str]] = [{}]
    if python_version:
        pythons.append({"python_version": python_version, "python_full_version": python_version})
    found: dict[str, metadata.Distribution] = {}
    visited = set()
    pending = [(DEXAFLOW, "")]
    while pending:
        name, extra = wanted = pending.pop()
        if wanted in visited:
            continue
        visited.add(wanted)
        found[name] = metadata.distribution(name)
        for text in found[name].requires or []:
            requirement = Requirement(text)
            marker = requirement.marker
            if not marker or all(marker.evaluate(python | {"extra": extra}) for python in pythons):
                needed = canonicalize_name(requirement.name)
                pending += [(needed, its_extra) for its_extra in ("", *requirement.extras)]
    return tuple(found.values())


def fits(distribution: metadata.Distribution, python_version: str) -> bool:
    """Whether its files work as they are on another Python than ours."""
    supported = SpecifierSet("".join(distribution.metadata.get_all("Requires-Python", [])))
    return "py3-none-" in (distribution.read_text("WHEEL") or "") and python_version in supported


def is_portable(distribution: metadata.Distribution) -> bool:
    """Whether its files work as they are on another platform than ours."""
    return "-none-any" in (distribution.read_text("WHEEL") or "")


def stand_in(distribution: metadata.Distribution) -> str:
    """For one that does not fit: our version, or the newest before it that the Python can have."""
    return f"{distribution.name}<={distribution.version}"


def link_into(distribution: metadata.Distribution, site_packages: Path, same_python: bool) -> None:
    """Installs it into a virtual environment, with its bytecode if that is of use there."""
    source, environment = _site(distribution), site_packages.parents[2]
    # Names stay strings: there are 15,000, and making paths of them costs more than linking.
    names = []
    record = (distribution.read_text("RECORD") or "").splitlines()
    for name, *_ in csv.reader(filter(None, record)):
        if name.startswith("../../../bin/"):
            _copy_script(source / name, environment / "bin" / Path(name).name)
        elif not name.startswith("..") and "__pycache__" not in name:
            names.append(name)
            if same_python and name.endswith(".py"):
                names.append(cache_from_source(name))
    for folder in {name.rpartition("/")[0] for name in names}:
        (site_packages / folder).mkdir(parents=True, exist_ok=True)
    for name in names:
        _link(f"{source}/{name}", f"{site_packages}/{name}")


def _site(distribution: metadata.Distribution) -> Path:
    return Path(str(distribution.locate_file("")))


def _copy_script(source: Path, target: Path) -> None:
    """A script names its interpreter, which must now be the new environment's."""
    if not source.is_file():
        return
    with source.open("rb") as script:
        if script.read(2) != b"#!":
            _link(source, target)
            return
    ours = os.fsencode(Path(sys.executable).parent)
    target.write_bytes(source.read_bytes().replace(ours, os.fsencode(target.parent)))
    target.chmod(0o755)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target)
    except (FileNotFoundError, FileExistsError):
        pass  # bytecode that was never compiled, or a file that two packages share
    except OSError:  # another file system, or another owner
        shutil.copy2(source, target)
