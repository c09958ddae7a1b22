import os
from pathlib import PurePosixPath

from dexaflow.deploy.images.layers import File, pack


def test_a_new_layer_removes_those_that_have_long_been_unused(tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path))
    told = []

    def packed(text):
        return pack("code", {PurePosixPath("/opt/a/b"): File(text)}, told.append, owned=True)

    unused, used = packed(b"unused"), packed(b"used")
    for file in used.file.parent.iterdir():
        os.utime(file, (0, 0))
    assert packed(b"used") == used
    assert len(told) == 2

    packed(b"new")

    assert (unused.file.exists(), used.file.exists()) == (False, True)
    assert packed(b"unused") == unused
