"""The documents that describe an image, as the OCI specifies them."""

import hashlib
from typing import Any

from msgspec import Struct

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
INDEX = "application/vnd.oci.image.index.v1+json"
CONFIG = "application/vnd.oci.image.config.v1+json"
LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
DOCKER_MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"
DOCKER_INDEX = "application/vnd.docker.distribution.manifest.list.v2+json"
DOCKER_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"


class Descriptor(Struct, frozen=True, rename="camel", omit_defaults=True):
    media_type: str
    digest: str
    size: int
    platform: dict[str, Any] = {}


class Manifest(Struct, frozen=True, rename="camel", omit_defaults=True):
    """Of one image, or else an index of `manifests`."""

    schema_version: int
    media_type: str = ""
    config: Descriptor | None = None
    layers: tuple[Descriptor, ...] = ()
    manifests: tuple[Descriptor, ...] = ()


class Document(Struct, frozen=True):
    """A manifest, an index or a configuration, in the very bytes that its digest is of."""

    media_type: str
    content: bytes

    @property
    def digest(self) -> str:
        return "sha256:" + hashlib.sha256(self.content).hexdigest()

    def descriptor(self, **platform: str) -> Descriptor:
        return Descriptor(self.media_type, self.digest, len(self.content), platform)
