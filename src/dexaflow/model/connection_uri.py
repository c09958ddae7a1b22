"""Airflow's URI form of a Connection: `type://login:password@host:port/schema?extra=value`."""

import json
import re
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

from dexaflow.model.data import Connection
from dexaflow.model.errors import UserError

_PROTOCOL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://")


def connection_from_uri(conn_id: str, uri: str) -> Connection:
    """The host may have a protocol of its own, as in `http://https://example.com`."""
    conn_type, separator, rest = uri.partition("://")
    try:
        parts = urlsplit(rest if _PROTOCOL.match(rest) else f"//{rest}")
        port = parts.port
    except ValueError:
        raise _invalid(conn_id) from None
    if not separator or (parts.netloc.endswith(":") and parts.path.startswith("//")):
        raise _invalid(conn_id)
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    conn_type = conn_type.lower().replace("-", "_")
    return Connection(
        conn_id=conn_id,
        conn_type="postgres" if conn_type == "postgresql" else conn_type,
        host=_host(parts),
        schema=unquote(parts.path[1:]),
        login=parts.username and unquote(parts.username),
        password=parts.password and unquote(parts.password),
        port=port,
        extra=query.get("__extra__", json.dumps(query)) if query else None,
    )


def _host(parts: SplitResult) -> str:
    host = unquote(parts.hostname or "")
    if "/" in host:  # a path, such as a socket's, whose case `hostname` has lost
        host = unquote(parts.netloc.rpartition("@")[2].partition(":")[0])
    return f"{parts.scheme}://{host}" if parts.scheme and host else host


def _invalid(conn_id: str) -> UserError:
    """The URI itself is not shown, since it may hold a password."""
    return UserError(
        f"The URI of the Connection {conn_id!r} is not of the form "
        "type://login:password@host:port/schema. Percent-encode any of : / @ ? # in its parts."
    )


def connection_to_uri(connection: Connection) -> str:
    """It has no place for the description."""
    protocol, separator, host = (connection.host or "").rpartition("://")
    user = quote(connection.login or "", safe="")
    if connection.password is not None:
        user += ":" + quote(connection.password, safe="")
    return "".join(
        (
            f"{connection.conn_type.replace('_', '-')}://{protocol}{separator}",
            f"{user}@" if user else "",
            quote(host, safe=""),
            "" if connection.port is None else f":{connection.port}",
            f"/{quote(connection.schema, safe='')}" if connection.schema else "",
            f"?{urlencode({'__extra__': connection.extra})}" if connection.extra else "",
        )
    )
