import os
from pathlib import Path

import pytest

from tests.cluster.lab import author_for, diagnosis, installed

_diagnosed = []


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    # Layers are packed once for as long as the lab lasts.
    (home := Path(os.environ["LAB"], "author")).mkdir(exist_ok=True)
    (folder / "author").symlink_to(home)
    return folder


@pytest.fixture(scope="session")
def server(folder):
    with installed(folder) as release:
        yield release


@pytest.fixture(scope="session")
def author(folder, server):
    return author_for(folder, server)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(call):
    report = yield
    # A fixture's error comes again for each of its tests.
    if report.failed and call.excinfo.value not in _diagnosed:
        _diagnosed.append(call.excinfo.value)
        report.sections.append(("The cluster", diagnosis()))
    return report
