"""The image that ours is built on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from msgspec import json, structs

from dexaflow.deploy.images import oci
from dexaflow.deploy.images.layers import Layer
from dexaflow.deploy.images.registry import Repository
from dexaflow.model import image
from dexaflow.model.errors import UserError
from dexaflow.model.image import Platform


@dataclass(frozen=True)
class Base:
    """As it is for one platform."""

    repository: Repository
    platform: Platform
    digest: str
    layers: tuple[oci.Descriptor, ...]
    config: dict[str, Any]

    @classmethod
    def read(cls, repository: Repository, platform: Platform) -> Self:
        def fits(facts: dict[str, Any]) -> bool:
            return f"{facts.get('os')}/{facts.get('architecture')}" == platform

        document = repository.manifest(repository.version)
        listed = json.decode(document.content, type=oci.Manifest).manifests
        if ours := next((it for it in listed if fits(it.platform)), None):
            document = repository.manifest(ours.digest)
        manifest = json.decode(document.content, type=oci.Manifest)
        config = json.decode(repository.blob(manifest.config.digest)) if manifest.config else {}
        if not fits(config):
            raise UserError(
                f"The base image {repository.name} is not for {platform}. "
                "Name another base_image, or other platforms."
            )
        layers = tuple(
            structs.replace(it, media_type=it.media_type.replace(oci.DOCKER_LAYER, oci.LAYER))
            for it in manifest.layers
        )
        return cls(repository, platform, document.digest, layers, config)

    @property
    def platform_facts(self) -> dict[str, str]:
        names = ("os", "architecture", "variant")
        return {name: self.config[name] for name in names if name in self.config}

    def config_with(self, layers: Sequence[Layer]) -> oci.Document:
        given = self.config.get("config") or {}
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
        diff_ids = [*self.config["rootfs"]["diff_ids"], *(layer.diff_id for layer in layers)]
        # Without the base's history, which would no longer match the layers.
        config = {
            **self.platform_facts,
            "config": given | running,
            "rootfs": {"type": "layers", "diff_ids": diff_ids},
        }
        return oci.Document(oci.CONFIG, json.encode(config, order="sorted"))
