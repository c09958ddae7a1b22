"""What a server is told by its environment, and the folder that each replica has to itself."""

import ctypes
import hashlib
import hmac
import itertools
import math
import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

from dexaflow.executors.kubernetes.options import Options, read_options
from dexaflow.model.disk import try_lock
from dexaflow.model.errors import ConflictError, UserError
from dexaflow.scheduler.local_state import STORE_FILE, given_secret_key, old_secret_key
from dexaflow.store import Store, leases
from dexaflow.workspace import dexaflow_home
from dexaflow.workspace.environ import is_our_secret

_AGENT_LEASE_SECONDS = 60.0
_PR_SET_DUMPABLE = 4


@dataclass(frozen=True)
class Config:
    database_url: str = field(repr=False)
    secret_key: str = field(repr=False)
    old_secret_key: str | None = field(repr=False)
    storage_url: str
    agent_lease: float
    trusted_proxies: str
    kubernetes: Options | None
    """With these, tasks run in pods."""

    @property
    def secret_keys(self) -> list[str]:
        return [key for key in (self.secret_key, self.old_secret_key) if key]

    @property
    def agent_token(self) -> str:
        return hmac.digest(self.secret_key.encode(), b"agents", "sha256").hex()


def read_config() -> Config:
    if not (secret_key := given_secret_key()):
        raise UserError(
            "DEXAFLOW_SECRET_KEY is not set. It encrypts Connections and Variables, so make one "
            "with `openssl rand -base64 32`, keep it safe, and give every replica the same."
        )
    pod_options = os.environ.get("DEXAFLOW_KUBERNETES_OPTIONS")
    return Config(
        database_url=database_url(),
        secret_key=secret_key,
        old_secret_key=old_secret_key(),
        storage_url=os.environ.get("DEXAFLOW_STORAGE_URL") or str(_folder() / "storage"),
        agent_lease=_seconds("DEXAFLOW_AGENT_LEASE_SECONDS", _AGENT_LEASE_SECONDS),
        trusted_proxies=os.environ.get("DEXAFLOW_TRUSTED_PROXIES", "127.0.0.1,::1"),
        kubernetes=read_options(Path(pod_options)) if pod_options else None,
    )


def database_url() -> str:
    if not (url := os.environ.get("DEXAFLOW_DATABASE_URL", "").strip()):
        return f"sqlite:///{_folder() / STORE_FILE}"
    scheme, _, rest = url.partition("://")
    # Such as Airflow's own postgresql+psycopg2, since the driver is not the user's to choose.
    kind = scheme.partition("+")[0]
    with suppress(ValueError):
        if kind in ("postgresql", "postgres", "sqlite") and rest and urlsplit(url).port != 0:
            return f"{kind}://{rest}"
    raise UserError(
        "DEXAFLOW_DATABASE_URL must be like postgresql://user:password@host:5432/database, with "
        "any of @ : / ? # in the password written as %40 %3A %2F %3F %23."
    )


def open_store() -> Store:
    """The server's, for commands that read no secret."""
    return Store(database_url(), [given_secret_key() or ""])


@contextmanager
def stopped_store() -> Iterator[Store]:
    """The server's, with its keys, unless a replica is running."""
    config = read_config()
    with closing(Store(config.database_url, config.secret_keys)) as store:
        store.check_schema()
        with store.transaction() as tx:
            if replicas := leases.roster(tx).replicas:
                raise ConflictError(f"A replica is running, at {replicas[0].url()}. Stop it first.")
        yield store


def hide_secrets() -> None:
    """From the processes that this one starts, and from others of the same user."""
    for name in list(os.environ):
        if is_our_secret(name) and name != "DEXAFLOW_ADMIN_PASSWORD":
            del os.environ[name]
    if sys.platform == "linux":
        # This closes /proc/PID/environ, /proc/PID/mem and ptrace to all but root.
        ctypes.CDLL(None).prctl(_PR_SET_DUMPABLE, *map(ctypes.c_ulong, (0, 0, 0, 0)))


@contextmanager
def replica_folder(database_name: str) -> Iterator[Path]:
    """The first that is free. So a restart finds its agent, and replicas can share a machine."""
    key = hashlib.sha256(database_name.encode()).hexdigest()[:8]
    for number in itertools.count(1):
        folder = _folder() / f"replica-{key}-{number}"
        folder.mkdir(mode=0o700, exist_ok=True)
        with (folder / "lock").open("w") as lock:
            if try_lock(lock.fileno()):
                yield folder
                return


def _folder() -> Path:
    folder = dexaflow_home() / "server"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def _seconds(name: str, default: float) -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(name) or default)) < math.inf:
            return seconds
    raise UserError(f"{name} must be a number of seconds, such as {default:g}.")
