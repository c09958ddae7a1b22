import os
import subprocess
import sys

import pytest

from dexaflow.web.server.config import database_url, replica_folder

# Root may read anything, so this becomes an ordinary process first.
HIDING = """
import ctypes, os, subprocess
from dexaflow.web.server.config import hide_secrets

if os.geteuid() == 0:
    os.setuid(65534)
    ctypes.CDLL(None).prctl(4, *map(ctypes.c_ulong, (1, 0, 0, 0)))

def child_finds_it():
    look = f"env; cat /proc/{os.getpid()}/environ"
    return b"the secret" in subprocess.run(look, shell=True, capture_output=True, cwd="/").stdout

print(child_finds_it())
hide_secrets()
print(child_finds_it())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has /proc")
def test_a_child_finds_the_secret_key_neither_in_its_environment_nor_in_the_servers():
    environ = os.environ | {"DEXAFLOW_SECRET_KEY": "the secret"}
    said = subprocess.check_output([sys.executable, "-c", HIDING], env=environ, text=True)
    assert said.split() == ["True", "False"]


def test_a_url_that_names_airflows_driver_is_taken(monkeypatch):
    monkeypatch.setenv("DEXAFLOW_DATABASE_URL", "postgresql+psycopg2://me:p%40ss@db/flow\n")
    assert database_url() == "postgresql://me:p%40ss@db/flow"


def test_replicas_on_one_machine_have_a_folder_each_which_a_restart_finds_again():
    with replica_folder("db") as first, replica_folder("db") as second:
        assert first != second
    with replica_folder("db") as again, replica_folder("other") as other:
        assert again == first != other


def test_a_server_starts_without_the_libraries_that_it_may_never_need():
    code = (
        "import sys, dexaflow.web.server.assembly, dexaflow.web.server.forwarding\n"
        "import dexaflow.api.app; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "fastapi" in loaded
    assert not {"httpx2", "cryptography", "airflow", "lightkube"} & set(loaded)
