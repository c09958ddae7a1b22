"""Where things lie in an image, for those who build one and those who run one."""

from pathlib import PurePosixPath

ENVIRONMENT = PurePosixPath("/opt/dexaflow")
PYTHON = ENVIRONMENT / "bin" / "python"
BUNDLE = PurePosixPath("/opt/bundle")
"""The files of a project's bundle, under the names that they have in it."""
HOME = PurePosixPath("/home/dexaflow")
USER_ID = 50_000
BY_DIGEST = r"[a-zA-Z0-9][\w.:/-]{0,254}@sha256:[0-9a-f]{64}"
