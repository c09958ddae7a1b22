import os
import subprocess
import sys

import pytest


class User:
    """Someone with an empty home folder, and no settings."""

    def __init__(self, home):
        self.home = home
        settings = ("AIRFLOW", "_AIRFLOW", "DEXAFLOW", "PYTEST")
        self.environ = {k: v for k, v in os.environ.items() if not k.startswith(settings)}
        self.environ["HOME"] = str(home)

    def python(self, *arguments, cwd, status=0, **environ):
        done = subprocess.run(
            [sys.executable, *map(str, arguments)],
            cwd=cwd,
            env=self.environ | environ,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert status in (None, done.returncode), done.stdout
        return done.stdout

    def pytest(self, *arguments, **options):
        # Without -P, Python would put the working folder on the path, as `pytest` does not.
        return self.python("-P", "-m", "pytest", *arguments, **options)

    def dexaflow(self, *arguments, **options):
        return self.python("-P", "-m", "dexaflow", *arguments, **options)


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return User(tmp_path_factory.mktemp("home"))
