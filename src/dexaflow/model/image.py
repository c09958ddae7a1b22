"""Where things lie in an image, for those who build one and those who run one."""

import platform
import sys
from enum import StrEnum
from pathlib import PurePosixPath

ENVIRONMENT = PurePosixPath("/opt/dexaflow")
PYTHON = ENVIRONMENT / "bin" / "python"
RUNTIME = ENVIRONMENT / "runtime"
"""Holds the `dexaflow` package alone, so that a pod can mount the server's over it."""
BUNDLE = PurePosixPath("/opt/bundle")
"""The files of a project's bundle, under the names that they have in it."""
HOME = PurePosixPath("/home/dexaflow")
USER_ID = 50_000
BY_DIGEST = r"[a-zA-Z0-9][\w.:/-]{0,254}@sha256:[0-9a-f]{64}"


class Platform(StrEnum):
    """What the nodes that run an image are."""

    AMD64 = "linux/amd64"
    ARM64 = "linux/arm64"

    @classmethod
    def nearest(cls) -> "Platform":
        return cls.ARM64 if platform.machine() in ("aarch64", "arm64") else cls.AMD64

    @property
    def machine(self) -> str:
        return "aarch64" if self is Platform.ARM64 else "x86_64"

    @property
    def is_this_machines(self) -> bool:
        return sys.platform == "linux" and platform.machine() == self.machine
