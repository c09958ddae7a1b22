"""`dexaflow db`."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from dexaflow.cli.arguments import parse_moment
from dexaflow.cli.target import TargetOption, stopped_workspace
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    YesOption,
    confirm,
    notify,
    print_new_password,
    print_result,
)
from dexaflow.client import connect_if_running
from dexaflow.model.access import ADMIN
from dexaflow.model.retention import Cleaned

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Look after the database.")
app.add_typer(_group, name="db")

_RUNS_TO_A_LINE = 1000


@_group.command(epilog="Example: dexaflow db migrate")
def migrate(output: OutputOption = Output.TEXT) -> None:
    """Make the tables in DEXAFLOW_DATABASE_URL, or bring them up to date. Repeating it is safe."""
    from dexaflow.store.schema import CURRENT
    from dexaflow.web.server.config import open_store

    with closing(open_store()) as store:
        store.migrate()
    result = {"database": store.name, "schema": CURRENT}
    print_result(output, result, f"✓ {store.name} has schema {CURRENT}")


@_group.command(epilog="Example: dexaflow db reset-password ada")
def reset_password(
    username: Annotated[str | None, typer.Argument(show_default="the first admin")] = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Give a user of the server a new password, and revoke all of the user's tokens."""
    from dexaflow.api import accounts
    from dexaflow.web.server.config import open_store

    username = username or ADMIN
    with closing(open_store()) as store:
        store.check_schema()
        password = accounts.reset_password(store, username)
    print_new_password(output, username, password)


@_group.command(epilog="Example: dexaflow db clean --before 2026-01-01 --dry-run")
def clean(
    before: Annotated[str, typer.Option(metavar="DATE", help="UTC by default.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only count.")] = False,
    yes: YesOption = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Remove the runs that ended before a date, with their logs and XComs, while work goes on."""
    moment = parse_moment("--before", before, "UTC")
    with _cleaner(target) as clean_some:
        expected = clean_some(moment, True)
        if dry_run:
            print_result(output, expected, f"Would remove {expected}")
            return
        if expected:
            confirm(f"Remove {expected}?", yes)
        total = Cleaned()
        while portion := clean_some(moment, False):
            total += portion
            if total.runs % _RUNS_TO_A_LINE < portion.runs < total.runs:
                notify(f"{total.runs:,} of {expected.runs:,} runs")
    print_result(output, total, f"✓ Removed {total}")


@_group.command(epilog="Example: DEXAFLOW_OLD_SECRET_KEY=... dexaflow db rotate-key")
def rotate_key(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """Encrypt every secret anew with DEXAFLOW_SECRET_KEY, so that the old key can go."""
    if client := connect_if_running(target):
        count = client.post("/api/v2/admin/rotate-key")["secrets"]
    else:
        from dexaflow.scheduler.local_state import WorkspaceState
        from dexaflow.store.rotation import reencrypt

        state = WorkspaceState(stopped_workspace())
        with closing(state.open_store()) as store, store.transaction() as tx:
            count = reencrypt(tx)
    print_result(output, {"secrets": count}, f"✓ Encrypted anew: {count}")


@_group.command(epilog="Example: dexaflow db forget-secrets --server")
def forget_secrets(
    server: Annotated[bool, typer.Option("--server", help="The server's, not Lite's.")] = False,
    yes: YesOption = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Remove the Variables, Connections and triggers whose key is lost, to start again."""
    from dexaflow.store import secret_keys
    from dexaflow.web.lite.maintenance import stopped_store
    from dexaflow.web.server.config import stopped_store as stopped_server_store

    opening = stopped_server_store() if server else stopped_store(Path.cwd())
    with opening as store, store.transaction() as tx:
        lost = secret_keys.unreadable(tx)
        if names := [each.name for each in lost]:
            notify("\n".join(["No key that is set opens these:", *names]))
            confirm("Remove them for good?", yes, even_a_script=True)
        for each in lost:
            secret_keys.forget(tx, each)
    print_result(output, {"removed": names}, f"✓ Removed from {store.name}: {len(names)}")


@contextmanager
def _cleaner(target: str | None) -> Iterator[Callable[[datetime, bool], Cleaned]]:
    if client := connect_if_running(target):

        def clean_some(before: datetime, dry_run: bool) -> Cleaned:
            body = {"before": before, "dry_run": dry_run}
            return msgspec.convert(client.post("/api/v2/admin/clean", body=body), Cleaned)

        yield clean_some
    else:
        from dexaflow.scheduler.retention import stopped_lite

        with stopped_lite(stopped_workspace()) as lite:
            yield lite.clean
