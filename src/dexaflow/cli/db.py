"""`dexaflow db`."""

from contextlib import closing
from typing import Annotated

import typer

from dexaflow.cli.terminal import printable

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Look after a server's database.")
app.add_typer(_group, name="db")


@_group.command()
def migrate() -> None:
    """Make the tables in DEXAFLOW_DATABASE_URL, or bring them up to date. Repeating it is safe."""
    from dexaflow.store.schema import CURRENT
    from dexaflow.web.server.config import open_store

    with closing(open_store()) as store:
        store.migrate()
        print(printable(f"✓ {store.name} has schema {CURRENT}"))


@_group.command()
def reset_password(
    username: Annotated[str | None, typer.Argument(show_default="the first admin")] = None,
) -> None:
    """Give a user of the server a new password, and revoke all of the user's tokens."""
    from dexaflow.api import accounts
    from dexaflow.web.server.config import open_store

    username = username or accounts.ADMIN
    with closing(open_store()) as store:
        store.check_schema()
        password = accounts.reset_password(store, username)
    print(printable(f"✓ Every login has ended\n    login:    {username}\n    password: {password}"))
