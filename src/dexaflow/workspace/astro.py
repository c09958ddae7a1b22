"""Reads airflow_settings.yaml, where Astro repos keep local Variables, Connections and pools."""

import json
from pathlib import Path
from typing import Annotated, Any

import yaml
from msgspec import Meta, Struct, field

from dexaflow.model.changes import Changes
from dexaflow.model.connection_uri import connection_from_uri
from dexaflow.model.data import Connection, Variable
from dexaflow.model.errors import UserError
from dexaflow.model.run import Pool
from dexaflow.workspace.config import ASTRO_SETTINGS_FILE
from dexaflow.workspace.problems import InvalidFilesError, Problem
from dexaflow.workspace.typed_yaml import read_yaml


class AstroSettings(Struct, frozen=True):
    variables: tuple[Variable, ...] = ()
    connections: tuple[Connection, ...] = ()
    pools: tuple[Pool, ...] = ()

    def secrets(self) -> Changes:
        changes = Changes()
        for record in (*self.variables, *self.connections):
            changes.save(record)
        return changes


class _Variable(Struct):
    variable_name: str = ""
    variable_value: Any = None


class _Connection(Struct):
    conn_id: str = ""
    conn_type: str = "generic"
    conn_host: str | None = None
    conn_schema: str | None = None
    conn_login: str | None = None
    conn_password: str | None = None
    conn_port: Annotated[int, Meta(ge=0, le=65_535)] | None = None
    conn_extra: Any = None
    conn_uri: str | None = None


class _Pool(Struct):
    pool_name: str = ""
    pool_slot: Annotated[int, Meta(ge=-1)] | None = None
    pool_description: str | None = None


class _Airflow(Struct):
    variables: tuple[_Variable, ...] = ()
    connections: tuple[_Connection, ...] = ()
    pools: tuple[_Pool, ...] = ()


class _File(Struct):
    airflow: _Airflow = field(default_factory=_Airflow)


def read_airflow_settings(root: Path) -> AstroSettings:
    """Entries without a name, which a fresh Astro repo has, are passed over."""
    file = root / ASTRO_SETTINGS_FILE
    if not file.is_file():
        return AstroSettings()
    document = read_yaml(file, _File)
    airflow = document.value.airflow
    if problems := [
        Problem(file, document.lines["airflow", "pools", index], 'this pool needs a "pool_slot".')
        for index, pool in enumerate(airflow.pools)
        if pool.pool_name and pool.pool_slot is None
    ]:
        raise InvalidFilesError(*problems)
    return AstroSettings(
        variables=tuple(
            Variable(key=entry.variable_name, value=_text(file, entry.variable_value) or "")
            for entry in airflow.variables
            if entry.variable_name
        ),
        connections=tuple(_connection(file, c) for c in airflow.connections if c.conn_id),
        pools=tuple(
            Pool(name=pool.pool_name, slots=pool.pool_slot or 0, description=pool.pool_description)
            for pool in airflow.pools
            if pool.pool_name
        ),
    )


def _connection(file: Path, entry: _Connection) -> Connection:
    if entry.conn_uri:
        try:
            return connection_from_uri(entry.conn_id, entry.conn_uri)
        except UserError as error:
            raise InvalidFilesError(Problem(file, None, str(error))) from None
    return Connection(
        conn_id=entry.conn_id,
        conn_type=entry.conn_type,
        host=entry.conn_host,
        schema=entry.conn_schema,
        login=entry.conn_login,
        password=entry.conn_password,
        port=entry.conn_port or None,
        extra=_text(file, entry.conn_extra),
    )


def _text(file: Path, node: yaml.Node | None) -> str | None:
    """A scalar as it was written, and a list or a mapping as JSON."""
    if node is None or isinstance(node, yaml.ScalarNode):
        return node.value if node else None
    try:
        return json.dumps(yaml.safe_load(yaml.serialize(node)), default=str)
    except (yaml.YAMLError, TypeError, ValueError):
        problem = Problem(file, node.start_mark.line + 1, "this value cannot be written as JSON.")
        raise InvalidFilesError(problem) from None
