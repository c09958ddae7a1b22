"""An image is a base image with our layers on it: runtime, dependencies and code."""

import asyncio
import platform
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct, json

from dexaflow.deploy.bundle import SHORT, Bundle
from dexaflow.deploy.images import contents
from dexaflow.deploy.images.layers import Layer, pack
from dexaflow.deploy.images.registry import MANIFEST, Repository, digest_of
from dexaflow.model import image
from dexaflow.model.errors import UserError
from dexaflow.workspace import Project
from dexaflow.workspace.environments import Progress, prepare_environment

SERVER = "dexaflow-server"

_CONFIG = "application/vnd.oci.image.config.v1+json"
_LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
_DOCKER_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


class _Descriptor(Struct, frozen=True, rename="camel", omit_defaults=True):
    media_type: str
    digest: str
    size: int
    platform: dict[str, Any] = {}


class _Manifest(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Of one image, or else an index of `manifests`."""

    schema_version: int
    media_type: str = ""
    config: _Descriptor | None = None
    layers: tuple[_Descriptor, ...] = ()
    manifests: tuple[_Descriptor, ...] = ()


@dataclass(frozen=True)
class Image:
    base: Repository
    base_layers: tuple[_Descriptor, ...]
    layers: Sequence[Layer]
    config: bytes

    @property
    def manifest(self) -> bytes:
        inherited = (
            _Descriptor(it.media_type.replace(_DOCKER_LAYER, _LAYER), it.digest, it.size)
            for it in self.base_layers
        )
        ours = (_Descriptor(_LAYER, layer.digest, layer.size) for layer in self.layers)
        config = _Descriptor(_CONFIG, digest_of(self.config), len(self.config))
        return json.encode(_Manifest(2, MANIFEST, config, (*inherited, *ours)))

    @property
    def digest(self) -> str:
        return digest_of(self.manifest)

    def push(self, registry: str, name: str, on_progress: Progress) -> str:
        """Uploads what the repository lacks, and gives the image's name by digest."""
        repository = Repository(f"{registry.rstrip('/')}/{name}")
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder, "blob")
            for inherited in self.base_layers:
                if not repository.has(inherited.digest):
                    on_progress(f"Copying a layer of {self.base.name}")
                    self.base.download(inherited.digest, scratch)
                    repository.upload(inherited.digest, scratch)
            for layer in self.layers:
                if not repository.has(layer.digest):
                    on_progress(f"Uploading the {layer.name} layer, {layer.size / 1000:,.0f} kB")
                    repository.upload(layer.digest, layer.file)
            scratch.write_bytes(self.config)
            repository.upload(digest_of(self.config), scratch)
        # A registry may sweep away what has no tag.
        repository.put_manifest(self.digest.removeprefix("sha256:")[:SHORT], self.manifest)
        return f"{repository.name}@{self.digest}"


def name_of(project: Project) -> str:
    """Two projects may come to share one, which is harmless, since images go by digest."""
    return "-".join(re.findall(r"[a-z0-9]+", project.name.lower())) or "project"


def project_image(
    project: Project, bundle: Bundle, base_image: str | None, on_progress: Progress
) -> Image:
    """The project's own `base_image` beats the one that is given."""
    if project.config.system_packages:
        raise UserError(
            f"{project.name} has system_packages, which Dexaflow cannot install. "
            "Put them in an image of your own, and name that as base_image."
        )
    packages = contents.Packages(asyncio.run(prepare_environment(project, on_progress)))

    def layers() -> list[Layer]:
        return [
            pack("dependencies", packages.dependencies(), on_progress, owned=False),
            pack("code", contents.code(bundle), on_progress, owned=True),
        ]

    return _image(packages, project.config.base_image or base_image, layers, on_progress)


def server_image(base_image: str | None, on_progress: Progress) -> Image:
    return _image(contents.Packages(None), base_image, list, on_progress)


def _image(
    packages: contents.Packages,
    base_image: str | None,
    further_layers: Callable[[], list[Layer]],
    on_progress: Progress,
) -> Image:
    if sys.platform != "linux":
        raise UserError("An image takes its packages from this machine, so build it on Linux.")
    base = Repository(base_image or f"python:{packages.python_version}-slim")
    base_layers, config = _read_base(base)
    further = further_layers()
    layers = [
        pack("runtime", packages.runtime(), on_progress, owned=False),
        pack("home", contents.home(), lambda _: None, owned=True),
        *further,
    ]
    return Image(base, base_layers, layers, _configured(config, layers))


def _read_base(base: Repository) -> tuple[tuple[_Descriptor, ...], dict[str, Any]]:
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())

    def fits(facts: dict[str, Any]) -> bool:
        return (facts.get("os"), facts.get("architecture")) == ("linux", architecture)

    manifest = json.decode(base.manifest(base.version), type=_Manifest)
    if ours := next((it for it in manifest.manifests if fits(it.platform)), None):
        manifest = json.decode(base.manifest(ours.digest), type=_Manifest)
    config = json.decode(base.blob(manifest.config.digest)) if manifest.config else {}
    if not fits(config):
        raise UserError(f"The base image {base.name} is not for linux/{architecture}.")
    return manifest.layers, config


def _configured(base: dict[str, Any], layers: Sequence[Layer]) -> bytes:
    given = base.get("config") or {}
    environ = dict(line.partition("=")[::2] for line in given.get("Env") or ())
    environ["PATH"] = f"{image.PYTHON.parent}:{environ.get('PATH', '/usr/bin:/bin')}"
    environ |= {"HOME": str(image.HOME), "USER": image.HOME.name}
    running = {
        "Env": [f"{name}={value}" for name, value in environ.items()],
        "User": f"{image.USER_ID}:{image.USER_ID}",
        "WorkingDir": str(image.HOME),
        "Entrypoint": [str(image.PYTHON), "-m", "dexaflow"],
        "Cmd": None,
    }
    diff_ids = [*base["rootfs"]["diff_ids"], *(layer.diff_id for layer in layers)]
    # Without the base's history, which would no longer match the layers.
    config: dict[str, Any] = {
        name: base[name] for name in ("os", "architecture", "variant") if name in base
    }
    config |= {"config": given | running, "rootfs": {"type": "layers", "diff_ids": diff_ids}}
    return json.encode(config, order="sorted")
