"""`dexaflow rollback`."""

from typing import Annotated

import typer

from dexaflow.cli.rollouts import PlanOption, carry_out
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, YesOption
from dexaflow.client import Client, connect_to_server, deploying
from dexaflow.model.deployment import Action, Deployment, Release, Rollout
from dexaflow.model.errors import NotFoundError

app = typer.Typer()

_SHORTEST_PREFIX = 7


@app.command(epilog="Example: dexaflow rollback sales --to 4 --target prod")
def rollback(
    name: Annotated[str, typer.Argument(metavar="ID", help="A project, or one of its Dags.")],
    to: Annotated[
        str | None,
        typer.Option(
            metavar="VERSION",
            help="A number, a bundle or a commit, as `dexaflow status ID --history` lists them.",
            show_default="the one before",
        ),
    ] = None,
    plan: PlanOption = False,
    yes: YesOption = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Make an earlier version current again. The server has its code, so you need none."""
    client = connect_to_server(target)
    versions = deploying.history(client, name)
    old = _named(client, versions, to) if to else _previous(client, versions)
    release = Release(
        project=old.project, bundle=old.bundle, commit=old.commit, restores=old.number
    )
    rollout = Rollout(releases=(release,), action=Action.ROLLBACK)
    carry_out(client, rollout, only_plan=plan, yes=yes, output=output)


def _previous(client: Client, versions: list[Deployment]) -> Deployment:
    """That of a project which was removed is the last that it had."""
    latest = versions[0]
    number = latest.previous if latest.is_current else latest.number
    if not (found := next((it for it in versions if it.number == number), None)):
        raise NotFoundError(
            f"{latest.project} has no earlier version on {client.name} than the one that it runs."
        )
    return found


def _named(client: Client, versions: list[Deployment], text: str) -> Deployment:
    for version in versions:
        hashes = (version.bundle, version.commit or "") if len(text) >= _SHORTEST_PREFIX else ()
        if text.removeprefix("v") == str(version.number) or any(h.startswith(text) for h in hashes):
            return version
    project = versions[0].project
    raise NotFoundError(
        f"{project} has no version {text!r} on {client.name}. "
        f"`dexaflow status {project} --history` lists those that it has."
    )
