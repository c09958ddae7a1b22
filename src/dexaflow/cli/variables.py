"""`dexaflow variables`."""

from contextlib import suppress
from typing import Annotated

import typer

from dexaflow.cli.secrets import Reveal, add_shared_commands, from_input, secrets_of
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    print_listing,
    print_result,
)
from dexaflow.client.secrets import VARIABLES, Existing
from dexaflow.model.errors import NotFoundError, UserError
from dexaflow.workspace.secret_files import read_variables, variable_from, variables_text

app = typer.Typer()
_group = typer.Typer(no_args_is_help=True, help="Keep values that Dags read.")
app.add_typer(_group, name="variables")

_WIDEST_VALUE = 60


@_group.command("list", epilog="Example: dexaflow variables list --output json")
def list_variables(target: TargetOption = None, output: OutputOption = Output.TEXT) -> None:
    """List the Variables, with secrets masked."""
    variables = secrets_of(target, VARIABLES).all()
    rows = ((it.key, _shortened(it.value or ""), it.description) for it in variables)
    print_listing(output, variables, ("Key", "Value", "Description"), rows)


@_group.command(epilog="Example: dexaflow variables get region")
def get(
    key: str,
    reveal: Reveal = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Print a Variable's value."""
    variable = secrets_of(target, VARIABLES).get(key, reveal=reveal)
    print_result(output, variable, variable.value or "")


# So that -1 is read as a value.
@_group.command(
    "set",
    context_settings={"ignore_unknown_options": True},
    epilog="Example: dexaflow variables set api_token - < token.txt",
)
def set_variable(
    key: str,
    value: Annotated[str, typer.Argument(help="- to read it from standard input.")],
    description: Annotated[str | None, typer.Option(show_default="as it is")] = None,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Make a Variable, or change one."""
    try:
        variable = variable_from(key, from_input(value), description)
    except UserError as error:
        raise UserError(f"Variable {key!r}: {error}") from None
    stored = secrets_of(target, VARIABLES)
    if description is None:
        with suppress(NotFoundError):
            variable.description = stored.get(key).description
    stored.put([variable], Existing.OVERWRITE)
    print_result(output, stored.get(key), f"✓ Set {key}")


add_shared_commands(_group, VARIABLES, read_variables, variables_text)


def _shortened(value: str) -> str:
    return value if len(value) <= _WIDEST_VALUE else value[: _WIDEST_VALUE - 1] + "…"
