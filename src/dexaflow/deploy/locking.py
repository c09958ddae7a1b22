"""Locked dependencies: the versions that the project runs with on this machine."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from packaging.utils import canonicalize_name

from dexaflow.model.disk import replacing
from dexaflow.workspace import Project, installation
from dexaflow.workspace.environments import OWN_KEY, prepare_environment

_CACHE = "locked.txt"


def locked_versions(project: Project, on_progress: Callable[[str], None]) -> bytes:
    """As constraints, so that a package which only this platform needs is not forced on another.

    What Dexaflow brings is left out, and comes from the target's own installation.
    """
    environment = asyncio.run(prepare_environment(project, on_progress))
    if environment.key == OWN_KEY:
        return b""
    folder = environment.python.parents[1]
    if not (cache := folder / _CACHE).exists():
        with replacing(cache) as draft:
            draft.write_text("".join(f"{pin}\n" for pin in sorted(_added_to(folder))))
    return cache.read_bytes()


def _added_to(environment: Path) -> set[str]:
    sites = [str(site) for site in environment.glob("lib/*/site-packages")]
    # One from a path or a URL is already named exactly, by the requirement itself.
    from_index = (
        d for d in metadata.distributions(path=sites) if not d.read_text("direct_url.json")
    )
    return set(map(_pin, from_index)) - set(map(_pin, installation.distributions()))


def _pin(distribution: metadata.Distribution) -> str:
    return f"{canonicalize_name(distribution.name)}=={distribution.version}"
