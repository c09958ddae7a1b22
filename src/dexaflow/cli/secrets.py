"""The commands that `dexaflow variables` and `dexaflow connections` share."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dexaflow.cli.target import TargetOption, stopped_workspace
from dexaflow.cli.terminal import Output, OutputOption, print_result
from dexaflow.client import connect_if_running
from dexaflow.client.secrets import Existing, Kind, R, RemoteSecrets
from dexaflow.model.disk import replacing
from dexaflow.model.errors import UserError, os_errors_as
from dexaflow.workspace.exports import keep_out_of_bundles
from dexaflow.workspace.secret_files import format_of

if TYPE_CHECKING:
    from dexaflow.api.stored_secrets import StoredSecrets

Reveal = Annotated[bool, typer.Option("--reveal", help="Unmasked. It needs the role admin.")]


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"
    ENV = "env"


def secrets_of(target: str | None, kind: Kind[R]) -> "RemoteSecrets[R] | StoredSecrets[R]":
    if client := connect_if_running(target):
        return RemoteSecrets(client, kind)
    from dexaflow.api.stored_secrets import StoredSecrets

    return StoredSecrets(stopped_workspace(), kind)


def from_input(value: str) -> str:
    """`-` stands for standard input, less its last line end, and keeps a secret out of `ps`."""
    if value != "-":
        return value
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig").removesuffix("\n").removesuffix("\r")
    except UnicodeError:
        raise UserError("Standard input is not UTF-8 text.") from None


def add_shared_commands(
    group: typer.Typer,
    kind: Kind[R],
    read: Callable[[Path], list[R]],
    as_text: Callable[[Iterable[R], str], str],
) -> None:
    plural = kind.plural
    # As on Airflow.
    usual = Existing.OVERWRITE if plural == "variables" else Existing.SKIP

    @group.command(epilog=f"Example: dexaflow {plural} delete old_warehouse")
    def delete(name: str, target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
        """Delete one."""
        secrets_of(target, kind).delete(name)
        print_result(output, {"deleted": [name]}, f"✓ Deleted {name}")

    @group.command("import", epilog=f"Example: dexaflow {plural} import {plural}.json")
    def import_file(
        file: Path,
        existing: Annotated[Existing, typer.Option(help="For a name that is taken.")] = usual,
        overwrite: Annotated[bool, typer.Option("--overwrite", help="Whatever exists.")] = False,
        target: TargetOption = None,
        output: OutputOption = Output.TEXT,
    ) -> None:
        """Read a .json, .yaml or .env file in Airflow's form. If any entry is bad, none is kept."""
        records = read(file)
        names = secrets_of(target, kind).put(records, Existing.OVERWRITE if overwrite else existing)
        skipped = sorted(set(map(kind.name_of, records)) - set(names))
        kept = f"\nThese exist, and need --overwrite: {', '.join(skipped)}" if skipped else ""
        result = {"imported": names, "skipped": skipped}
        print_result(output, result, f"✓ Imported {len(names)} of {len(records)}{kept}")

    @group.command(epilog=f"Example: dexaflow {plural} export {plural}.json")
    def export(
        file: Annotated[str, typer.Argument(help="- for standard output.")] = "-",
        file_format: Annotated[
            Format | None, typer.Option("--format", show_default="by the file's name")
        ] = None,
        target: TargetOption = None,
        output: OutputOption = Output.TEXT,
    ) -> None:
        """Write them all, unmasked, for Airflow or Dexaflow to import. It needs the role admin."""
        by_name = file != "-" and not file_format
        suffix = format_of(Path(file)) if by_name else f".{file_format or Format.JSON}"
        records = secrets_of(target, kind).all(reveal=True)
        text = as_text(records, suffix)
        if file == "-":
            sys.stdout.buffer.write(text.encode())
            return
        _write_privately(file, text)
        result = {"file": file, "exported": list(map(kind.name_of, records))}
        print_result(output, result, f"✓ Wrote {len(records)} to {file}")


def _write_privately(file: str, text: str) -> None:
    with os_errors_as(f"Cannot write {file}"), replacing(Path(file), is_private=True) as draft:
        keep_out_of_bundles(Path(file))
        draft.write_text(text, encoding="utf-8")
