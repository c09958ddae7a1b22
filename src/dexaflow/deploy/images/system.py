"""The layer of `system_packages`. The base image's own apt installs them, in a container."""

import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import IO
from uuid import uuid4

from msgspec import json

from dexaflow.deploy.images.base import Base
from dexaflow.deploy.images.layers import Layer, Plain, cached
from dexaflow.model.errors import UserError
from dexaflow.workspace.environments import Progress

_ENGINES = ("docker", "podman", "buildah")
_INSTALL = (
    "apt-get update && DEBIAN_FRONTEND=noninteractive "
    'apt-get install --yes --no-install-recommends -- "$@" && rm -rf /var/lib/apt/lists/*'
)
_ANSWER_SECONDS = 30
_LINES_OF_CAUSE = 20


def system_layer(base: Base, packages: Collection[str], on_progress: Progress) -> Layer:
    """It is built again only for another base or another list."""
    command = ["/bin/sh", "-c", _INSTALL, "sh", *sorted(set(packages))]
    source = f"{base.repository.name}@{base.digest}"
    recipe = f"FROM {source}\nUSER 0\nRUN {json.encode(command).decode()}\n"

    def write(into: Plain) -> None:
        engine = _engine()
        on_progress(f"Installing {', '.join(packages)} for {base.platform}, with {engine}")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "Dockerfile").write_text(recipe)
            _copy_top_layer(_build(engine, base, Path(folder)), into)

    return cached("system", recipe, write)


def _engine() -> str:
    """The first that works, since Docker's client is often there without its daemon."""
    silent = []
    for engine in filter(shutil.which, _ENGINES):
        with suppress(subprocess.SubprocessError):
            subprocess.run(
                [engine, "info"], capture_output=True, check=True, timeout=_ANSWER_SECONDS
            )
            return engine
        silent.append(f"`{engine} info` fails")
    raise UserError(
        "system_packages are installed with Docker, Podman or Buildah, and "
        f"{' and '.join(silent) or 'none of them is on the PATH'}. "
        "Set one up, or put the packages in an image of your own and name that as base_image."
    )


def _build(engine: str, base: Base, folder: Path) -> Path:
    """Gives the image as an archive, and leaves no name for it in the engine."""
    tag, archive = f"localhost/dexaflow-system:{uuid4().hex}", folder / "image.tar"
    # Docker speaks plain HTTP to loopback unasked.
    plain = ["--tls-verify=false"] if engine != "docker" and base.repository.is_local else []
    _run(engine, "build", *plain, "--no-cache", "--platform", base.platform, "--tag", tag, folder)
    try:
        if engine == "buildah":
            _run(engine, "push", tag, f"docker-archive:{archive}")
        else:
            _run(engine, "save", "--output", archive, tag)
    finally:
        subprocess.run([engine, "rmi", tag], capture_output=True, check=False)
    return archive


def _run(engine: str, *arguments: str | Path) -> None:
    done = subprocess.run(
        [engine, *arguments],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode:
        cause = done.stdout.strip().splitlines()[-_LINES_OF_CAUSE:]
        raise UserError("\n".join([f"Cannot install the system_packages. {engine} says:", *cause]))


def _copy_top_layer(archive: Path, into: Plain) -> None:
    with tarfile.open(archive) as saved:

        def member(name: str) -> IO[bytes]:
            file = saved.extractfile(name)
            assert file
            return file

        top = json.decode(member("manifest.json").read())[0]["Layers"][-1]
        # Member by member, since some engines save a layer compressed and others plain.
        with tarfile.open(fileobj=member(top)) as layer, tarfile.open(None, "w", into) as copy:
            for info in layer:
                copy.addfile(info, layer.extractfile(info) if info.isfile() else None)
