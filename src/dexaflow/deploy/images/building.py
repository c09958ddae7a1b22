"""An image is a base image with our layers on it: system, runtime, dependencies and code."""

import asyncio
import re
import sysconfig
from collections.abc import Collection
from dataclasses import dataclass

from dexaflow.deploy.bundle import Bundle
from dexaflow.deploy.images import contents
from dexaflow.deploy.images.base import Base
from dexaflow.deploy.images.image import Image, Variant
from dexaflow.deploy.images.layers import Layer, pack
from dexaflow.deploy.images.registry import Repository
from dexaflow.deploy.images.system import system_layer
from dexaflow.deploy.locking import locked_versions
from dexaflow.model.errors import UserError
from dexaflow.model.image import Platform
from dexaflow.workspace import Project
from dexaflow.workspace.config import Target
from dexaflow.workspace.environments import Progress, foreign_environment, prepare_environment


def destination(
    project: Project | None, target: Target | None, registry: str | None = None
) -> Repository:
    """Where the image of a project goes, or without one the server's."""
    name = "dexaflow-server"
    if project:
        own = project.config.registry
        registry = registry or own.url
        # Two projects may come to share a name, which is harmless, since images go by digest.
        name = own.image_name or "-".join(re.findall(r"[a-z0-9]+", project.name.lower()))
    if not (registry := registry or (target.registry if target else None)):
        raise UserError("Name a registry with --registry, or give the target a `registry`.")
    return Repository(f"{registry.rstrip('/')}/{name or 'project'}")


@dataclass(frozen=True)
class Builder:
    base_image: str | None
    """A project's own beats this one."""
    platforms: Collection[Platform]
    """By default, Linux on this machine's architecture."""
    on_progress: Progress

    def server_image(self) -> Image:
        variants = []
        for base in self._bases(self.base_image, sysconfig.get_python_version()):
            variants.append(Variant(base, self._runtime(self._packages(base.platform, None))))
        return Image(variants)

    def project_image(self, project: Project, bundle: Bundle) -> Image:
        wanted = project.python_version or sysconfig.get_python_version()
        python_version = ".".join(wanted.split(".")[:2])
        variants = []
        for base in self._bases(project.config.base_image or self.base_image, python_version):
            packages = self._packages(base.platform, project)
            if packages.python_version != python_version:
                raise UserError(
                    f"The image of {project.name} needs Python {wanted} on this machine too. "
                    f"Install it, as with `uv python install {wanted}`."
                )
            system = project.config.system_packages
            layers = [system_layer(base, system, self.on_progress)] if system else []
            added = pack("dependencies", packages.dependencies(), self.on_progress, owned=False)
            code = pack("code", contents.code(bundle), self.on_progress, owned=True)
            variants.append(Variant(base, [*layers, *self._runtime(packages), added, code]))
        return Image(variants)

    def _bases(self, base_image: str | None, python_version: str) -> list[Base]:
        """All of them first, so that a missing one is told before anything is packed."""
        repository = Repository(base_image or f"python:{python_version}-slim")
        platforms = sorted(set(self.platforms)) or [Platform.nearest()]
        return [Base.read(repository, platform) for platform in platforms]

    def _packages(self, platform: Platform, project: Project | None) -> contents.Packages:
        if not platform.is_this_machines:
            pins = locked_versions(project, self.on_progress).decode().split() if project else []
            building = foreign_environment(platform, project, pins, self.on_progress)
            return contents.Packages(asyncio.run(building))
        if project:
            return contents.Packages(asyncio.run(prepare_environment(project, self.on_progress)))
        return contents.Packages(None)

    def _runtime(self, packages: contents.Packages) -> list[Layer]:
        return [
            pack("runtime", packages.runtime(), self.on_progress, owned=False),
            pack("home", contents.home(), lambda _: None, owned=True),
        ]
