"""`dexaflow promote`."""

from functools import partial
from typing import Annotated

import typer

from dexaflow.cli.rollouts import PlanOption, carry_out
from dexaflow.cli.terminal import Output, OutputOption, YesOption
from dexaflow.client import connect_to_server, deploying
from dexaflow.model.deployment import Action, Release, Rollout
from dexaflow.model.errors import NotFoundError

app = typer.Typer()


@app.command(epilog="Example: dexaflow promote sales --from dev --to prod")
def promote(
    name: Annotated[str, typer.Argument(metavar="ID", help="A project, or one of its Dags.")],
    source: Annotated[str, typer.Option("--from", metavar="TARGET", help="Where it is current.")],
    to: Annotated[str, typer.Option(metavar="TARGET", help="Where it is to go.")],
    plan: PlanOption = False,
    yes: YesOption = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Deploy the very bytes that one server runs to another."""
    origin, client = (connect_to_server(target, is_one_of_two=True) for target in (source, to))
    version = deploying.history(origin, name)[0]
    if not version.is_current:
        raise NotFoundError(f"{version.project} has been removed from {origin.name}.")
    deploying.upload(client, version.bundle, partial(deploying.download, origin, version.bundle))
    release = Release(project=version.project, bundle=version.bundle, commit=version.commit)
    rollout = Rollout(releases=(release,), action=Action.PROMOTE)
    carry_out(client, rollout, only_plan=plan, yes=yes, output=output)
