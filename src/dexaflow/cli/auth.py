"""`dexaflow auth`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    notify,
    print_json,
    print_listing,
    print_result,
)
from dexaflow.client import Client, LoginError, connect_to_server, credentials
from dexaflow.client.targets import Targets
from dexaflow.model.access import ADMIN, Role
from dexaflow.model.errors import UserError

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Log in to a server, and manage users and tokens.")
app.add_typer(_group, name="auth")

_LOGIN_DAYS = 30

_User = Annotated[str, typer.Argument(metavar="USERNAME")]
_PasswordStdin = Annotated[
    bool, typer.Option("--password-stdin", help="Read the password from standard input.")
]


@_group.command(epilog="Example: dexaflow auth login --target dev --username ada")
def login(
    username: Annotated[
        str | None, typer.Option("--username", "-u", show_default="asked for")
    ] = None,
    password_stdin: _PasswordStdin = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Log in for 30 days. The token is kept under DEXAFLOW_HOME, for that server alone."""
    found = Targets(Path.cwd()).find(target)
    is_asked = sys.stdin.isatty() and not password_stdin
    username = username or (typer.prompt("Username", ADMIN, err=True) if is_asked else ADMIN)
    password = (
        typer.prompt("Password", hide_input=True, err=True) if is_asked else _piped_password()
    )
    body = {"username": username, "password": password}
    first = Client(found.url, None, found.name).post("/auth/token/cli", body=body)["access_token"]
    client = Client(found.url, first, found.name)
    issued = client.post("/auth/tokens", body={"name": "dexaflow auth login", "days": _LOGIN_DAYS})
    credentials.store_token(found.url, issued["access_token"])
    _revoke_own(client)
    result = {"target": found.name, "username": username, "expires_at": issued["expires_at"]}
    print_result(output, result, f"✓ Logged in to {found.name} as {username}")


@_group.command(epilog="Example: dexaflow auth logout --target dev")
def logout(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Forget the stored token, and have the server revoke it."""
    found = Targets(Path.cwd()).find(target)
    if token := credentials.stored_token(found.url):
        credentials.forget_token(found.url)
        try:
            _revoke_own(Client(found.url, token, found.name))
        except UserError as error:
            raise UserError(f"The token is forgotten here, but is not revoked. {error}") from None
    print_result(output, {"target": found.name}, f"✓ Logged out of {found.name}")


@_group.command(epilog="Example: dexaflow auth create-user ada --role deployer")
def create_user(
    username: _User,
    role: Role = Role.VIEWER,
    password_stdin: _PasswordStdin = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Add a user. Unless a password is given, one is made up and shown once."""
    body = {"username": username, "role": role, "password": _given(password_stdin)}
    user = connect_to_server(target).post("/auth/users", body=body)
    made_up = f"\n    password: {user['password']}" if user["password"] else ""
    print_result(output, user, f"✓ Added {username}, as {role}{made_up}")


@_group.command(epilog="Example: dexaflow auth update-user ada --role admin")
def update_user(
    username: _User,
    role: Role | None = None,
    password_stdin: _PasswordStdin = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Change a user's role, or password. A new password revokes all of the user's tokens."""
    if not (role or password_stdin):
        raise UserError("Say what is to change, with --role or --password-stdin.")
    body = {"role": role, "password": _given(password_stdin)}
    user = connect_to_server(target).patch("/auth/users/{}", username, body=body)
    print_result(output, user, f"✓ Changed {username}")


@_group.command(epilog="Example: dexaflow auth delete-user ada")
def delete_user(
    username: _User, target: TargetOption = None, output: OutputOption = Output.TEXT
) -> None:
    """Remove a user, with all of the user's tokens."""
    connect_to_server(target).delete("/auth/users/{}", username)
    print_result(output, {"deleted": [username]}, f"✓ Removed {username}")


@_group.command(epilog="Example: dexaflow auth users --target dev")
def users(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """List the users."""
    listed = connect_to_server(target).get("/auth/users")["users"]
    rows = ((user["username"], user["role"]) for user in listed)
    print_listing(output, listed, ("Username", "Role"), rows)


@_group.command(epilog="Example: dexaflow auth create-token ci --user deploy-bot")
def create_token(
    name: Annotated[str, typer.Argument(help="What it is for.")] = "token",
    user: Annotated[
        str | None, typer.Option(help="Whose role it has. For admins.", show_default="yours")
    ] = None,
    days: Annotated[float, typer.Option(help="How long it lasts.")] = 90,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Print a new token, for DEXAFLOW_TOKEN. It cannot be shown again."""
    body = {"name": name, "days": days, "username": user}
    token = connect_to_server(target).post("/auth/tokens", body=body)
    if output is Output.JSON:
        print_json(token)
    else:
        notify(f"✓ Token {token['id']} of {token['username']}, until {token['expires_at'][:10]}:")
        print(token["access_token"])


@_group.command(epilog="Example: dexaflow auth tokens --revoke 5f1c09…")
def tokens(
    revoke: Annotated[str | None, typer.Option(metavar="ID", help="Revoke this one.")] = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """List your tokens, or revoke one. An admin sees everyone's."""
    client = connect_to_server(target)
    if revoke is not None:
        client.delete("/auth/tokens/{}", revoke)
        print_result(output, {"deleted": [revoke]}, f"✓ Revoked {revoke}")
        return
    listed = client.get("/auth/tokens")["tokens"]
    rows = ((it["id"], it["username"], it["name"], it["expires_at"][:10]) for it in listed)
    print_listing(output, listed, ("Id", "User", "Name", "Expires"), rows)


def _revoke_own(client: Client) -> None:
    with suppress(LoginError):  # it has expired, or has been revoked already
        client.delete("/auth/tokens/{}", client.token_id)


def _given(password_stdin: bool) -> str | None:
    return _piped_password() if password_stdin else None


def _piped_password() -> str:
    line = sys.stdin.buffer.readline().decode("utf-8-sig", errors="replace")
    if not (password := line.rstrip("\r\n")):
        raise UserError("There is no password on standard input. Pipe it in, as one line.")
    return password
