"""What a replica has open for as long as it lives: its store, storage, ports and folder."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from uuid import uuid4

from msgspec import Struct

from dexaflow.executors.replica import AgentPort
from dexaflow.model.leadership import Replica
from dexaflow.model.settings import Settings
from dexaflow.scheduler.leadership import Leadership
from dexaflow.scheduler.local_state import LOGS_FOLDER
from dexaflow.store import Logs, Store
from dexaflow.store.secret_keys import check_keys
from dexaflow.store.shipped_logs import ShippedLogs
from dexaflow.store.storage import Storage
from dexaflow.web.http import listen
from dexaflow.web.server.config import Config, hide_secrets, read_config, replica_folder
from dexaflow.workspace import load_settings

log = logging.getLogger("dexaflow.server")

FORGET_SECRETS = "dexaflow db forget-secrets --server"

_ANY_ADDRESS = ("0.0.0.0", "::", "")


class Addresses(Struct, frozen=True, kw_only=True):
    host: str
    port: int
    agent_port: int
    advertise: str | None


class Parts(Struct, frozen=True, kw_only=True):
    config: Config
    settings: Settings
    store: Store
    storage: Storage
    logs: Logs
    folder: Path
    listener: socket.socket
    agent_port: AgentPort
    leadership: Leadership


@contextmanager
def open_parts(addresses: Addresses) -> Iterator[Parts]:
    config, loaded = read_config(), load_settings([], os.environ)
    hide_secrets()
    if loaded.ignored:
        log.warning("These Airflow settings have no effect here: %s", ", ".join(loaded.ignored))
    with ExitStack() as stack:
        store = stack.enter_context(closing(Store(config.database_url, config.secret_keys)))
        store.check_schema()
        check_keys(store, FORGET_SECRETS)
        storage = Storage(config.storage_url)
        storage.check()
        listener = stack.enter_context(listen(addresses.host, addresses.port))
        for_agents = stack.enter_context(
            listen(addresses.host, addresses.agent_port, "--agent-port")
        )
        folder = stack.enter_context(replica_folder(str(store.name)))
        if storage.folder:
            logs = Logs(storage.folder / LOGS_FOLDER)
        else:
            logs = ShippedLogs(storage, folder / LOGS_FOLDER)
            stack.enter_context(logs.shipping())
        own_host = socket.gethostname() if addresses.host in _ANY_ADDRESS else addresses.host
        replica = Replica(
            id=uuid4(),
            host=addresses.advertise or own_host,
            port=listener.getsockname()[1],
            agent_port=for_agents.getsockname()[1],
        )
        yield Parts(
            config=config,
            settings=loaded.settings,
            store=store,
            storage=storage,
            logs=logs,
            folder=folder,
            listener=listener,
            agent_port=AgentPort(listener=for_agents, token=config.agent_token),
            leadership=Leadership(store, replica),
        )
