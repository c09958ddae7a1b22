"""`dexaflow test`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.terminal import (
    Output,
    OutputOption,
    output_aside,
    print_json,
    printable,
)
from dexaflow.model.errors import UserError
from dexaflow.model.exit_codes import INTERRUPTED
from dexaflow.testing.levels import Level

app = typer.Typer()


@app.command(epilog="Example: dexaflow test dags/orders --level unit -- -k region -x")
def test(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH] [-- PYTEST ARGUMENTS]",
            help="A workspace, a project, a Dag file or some tests. By default, the workspace.",
        ),
    ] = None,
    level: Annotated[
        list[Level] | None, typer.Option(help="Run only this level. It can be repeated.")
    ] = None,
    junit_xml: Annotated[
        Path | None,
        typer.Option("--junit-xml", "--junitxml", metavar="FILE", help="Write one report of all."),
    ] = None,
    max_import_seconds: Annotated[
        float, typer.Option(min=0, help="A Dag file that takes longer to import fails.")
    ] = 5.0,
    output: OutputOption = Output.TEXT,
) -> None:
    """Check that the Dags load, then run your tests. Exits 1 if anything fails."""
    from dexaflow.testing.pyramid import Plan, run_pyramid

    # The parser drops the "--", and puts what follows it among the other arguments.
    for_pytest = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    paths = (words or [])[: len(words or []) - len(for_pytest)]
    if len(paths) > 1:
        raise UserError(f"Name one path, not {len(paths)}. Arguments for pytest go after --.")
    plan = Plan(
        path=Path(paths[0]) if paths else None,
        levels=level or (),
        pytest_arguments=for_pytest,
        most_import_seconds=max_import_seconds,
        junit_file=junit_xml,
    )
    try:
        with output_aside(output):
            failed = run_pyramid(plan, lambda line: print(printable(line), flush=True))
    except KeyboardInterrupt:
        raise typer.Exit(INTERRUPTED) from None
    if output is Output.JSON:
        print_json({"passed": not failed, "failed": failed})
    raise typer.Exit(1 if failed else 0)
