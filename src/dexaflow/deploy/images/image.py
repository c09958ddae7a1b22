"""An image that has been built, and its way into a registry."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import json

from dexaflow.deploy.bundle import SHORT
from dexaflow.deploy.images import oci
from dexaflow.deploy.images.base import Base
from dexaflow.deploy.images.layers import Layer
from dexaflow.deploy.images.registry import Repository
from dexaflow.workspace.environments import Progress


@dataclass(frozen=True)
class Variant:
    """The image for one platform."""

    base: Base
    layers: Sequence[Layer]

    @property
    def config(self) -> oci.Document:
        return self.base.config_with(self.layers)

    @property
    def manifest(self) -> oci.Document:
        ours = (oci.Descriptor(oci.LAYER, layer.digest, layer.size) for layer in self.layers)
        layers = (*self.base.layers, *ours)
        manifest = oci.Manifest(2, oci.MANIFEST, self.config.descriptor(), layers)
        return oci.Document(oci.MANIFEST, json.encode(manifest))

    def upload_to(self, repository: Repository, on_progress: Progress) -> None:
        with tempfile.TemporaryDirectory() as folder:
            scratch = Path(folder, "blob")
            for inherited in self.base.layers:
                if not repository.has(inherited.digest):
                    on_progress(f"Copying a layer of {self.base.repository.name}")
                    self.base.repository.download(inherited.digest, scratch)
                    repository.upload(inherited.digest, scratch)
            for layer in self.layers:
                if not repository.has(layer.digest):
                    on_progress(f"Uploading the {layer.name} layer, {layer.size / 1000:,.0f} kB")
                    repository.upload(layer.digest, layer.file)
            scratch.write_bytes(self.config.content)
            repository.upload(self.config.digest, scratch)
        repository.put_manifest(self.manifest.digest, self.manifest)


@dataclass(frozen=True)
class Image:
    variants: Sequence[Variant]

    @property
    def manifest(self) -> oci.Document:
        """For several platforms it is an index, from which each node takes its own."""
        if len(self.variants) == 1:
            return self.variants[0].manifest
        listed = tuple(it.manifest.descriptor(**it.base.platform_facts) for it in self.variants)
        return oci.Document(oci.INDEX, json.encode(oci.Manifest(2, oci.INDEX, manifests=listed)))

    def push(self, repository: Repository, on_progress: Progress) -> str:
        """Uploads what the repository lacks, and gives the image's name by digest."""
        manifest = self.manifest
        for variant in self.variants:
            variant.upload_to(repository, on_progress)
        # A registry may sweep away what has no tag.
        repository.put_manifest(manifest.digest.removeprefix("sha256:")[:SHORT], manifest)
        return f"{repository.name}@{manifest.digest}"
