import pytest

from tests.support.files import write_files


@pytest.fixture
def root(tmp_path, monkeypatch):
    """An empty working folder."""
    folder = tmp_path.resolve() / "repo"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def write(root):
    return lambda files: write_files(root, files)
