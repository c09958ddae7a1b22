"""`dexaflow connections`."""

from contextlib import suppress
from typing import Annotated, Any

import typer
from msgspec import structs

from dexaflow.cli.secrets import Reveal, add_shared_commands, from_input, secrets_of
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    print_listing,
    print_result,
)
from dexaflow.client.secrets import CONNECTIONS, Existing
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.workspace.secret_files import connection_from, connections_text, read_connections

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Keep the addresses and logins that Dags use.")
app.add_typer(_group, name="connections")

ConnId = Annotated[str, typer.Argument(metavar="ID")]


@_group.command("list", epilog="Example: dexaflow connections list --output json")
def list_connections(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """List the Connections, with secrets masked."""
    connections = secrets_of(target, CONNECTIONS).all()
    rows = ((it.conn_id, it.conn_type, it.host, it.port, it.description) for it in connections)
    listed = list(map(CONNECTIONS.to_api, connections))
    print_listing(output, listed, ("Id", "Type", "Host", "Port", "Description"), rows)


@_group.command(epilog="Example: dexaflow connections get warehouse")
def get(
    conn_id: ConnId,
    reveal: Reveal = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Show one Connection."""
    fields = CONNECTIONS.to_api(secrets_of(target, CONNECTIONS).get(conn_id, reveal=reveal))
    lines = (f"{name + ':':15}{value}" for name, value in fields.items() if value not in (None, ""))
    print_result(output, fields, "\n".join(lines))


@_group.command(
    "set", epilog="Example: dexaflow connections set warehouse postgres://etl@db/sales --password -"
)
def set_connection(
    conn_id: ConnId,
    whole: Annotated[
        str | None,
        typer.Argument(metavar="[URI|JSON]", help="All of it, or - for standard input."),
    ] = None,
    conn_type: Annotated[str | None, typer.Option("--type", "--conn-type")] = None,
    host: str | None = None,
    port: int | None = None,
    schema: str | None = None,
    login: str | None = None,
    password: Annotated[str | None, typer.Option(help="- for standard input.")] = None,
    extra: Annotated[str | None, typer.Option(metavar="JSON")] = None,
    description: str | None = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Make a Connection, or change one. With options alone, its other fields stay as they are."""
    stored = secrets_of(target, CONNECTIONS)
    given = {
        "conn_type": conn_type,
        "host": host,
        "port": port,
        "schema": schema,
        "login": login,
        "password": password and from_input(password),
        "extra": extra,
        "description": description,
    }
    fields: dict[str, Any] = {}
    if not whole:
        with suppress(NotFoundError):
            fields = structs.asdict(stored.get(conn_id))
    try:
        if whole:
            fields = structs.asdict(connection_from(conn_id, from_input(whole)))
        fields |= {name: value for name, value in given.items() if value is not None}
        connection = connection_from(conn_id, fields)
    except UserError as error:
        raise UserError(f"Connection {conn_id!r}: {error}") from None
    stored.put([connection], Existing.OVERWRITE)
    print_result(output, CONNECTIONS.to_api(stored.get(conn_id)), f"✓ Set {conn_id}")


add_shared_commands(_group, CONNECTIONS, read_connections, connections_text)
