"""`dexaflow deploy`."""

import shutil
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from dexaflow.cli.rollouts import PlanOption, carry_out
from dexaflow.cli.target import TargetOption
from dexaflow.cli.terminal import Output, OutputOption, YesOption, notify
from dexaflow.client import Client, connect_to_server, deploying
from dexaflow.client.targets import Targets
from dexaflow.deploy.bundle import IMAGE
from dexaflow.deploy.contents import BUNDLE_SUFFIX
from dexaflow.deploy.selection import Candidate, Selection
from dexaflow.model.deployment import Deployed, ProjectPlan, Release, Rollout
from dexaflow.model.errors import UserError, os_errors_as
from dexaflow.model.states import SchedulingState
from dexaflow.workspace.config import Target

app = typer.Typer()


@app.command(epilog="Example: dexaflow deploy sales --target dev --trigger --follow")
def deploy(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[ID]...",
            help="Projects, their paths, their Dags, or compiled bundles.",
            show_default="the project around this folder",
        ),
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every project.")] = False,
    changed_since: Annotated[
        str | None, typer.Option(metavar="REF", help="The projects that changed since, in git.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="PROJECT", help="Take one off the server.")
    ] = None,
    plan: PlanOption = False,
    active: Annotated[
        bool | None,
        typer.Option(
            "--active/--paused", help="For all of their Dags.", show_default="as they are"
        ),
    ] = None,
    trigger: Annotated[
        bool, typer.Option("--trigger", help="Unpause the Dag, and run it.")
    ] = False,
    follow: Annotated[
        bool, typer.Option("--follow", help="Trigger, and wait. Exits 2 if the run fails.")
    ] = False,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Even if unchanged, as for a new base image.")
    ] = False,
    yes: YesOption = False,
    target: TargetOption = None,
    output: OutputOption = Output.TEXT,
) -> None:
    """Put projects on a server. All of them become current together, once all have loaded there."""
    names, remove, trigger = names or [], remove or [], trigger or follow
    if sum(map(bool, (names, everything, changed_since is not None))) > 1:
        raise UserError("Give only one of: ids, --all, --changed-since.")
    if trigger and active is False:
        raise UserError("A paused Dag starts no run. Leave out --paused or --trigger.")
    files = [Path(name) for name in names if _is_bundle(name)]
    ids = [name for name in names if not _is_bundle(name)]
    needs_workspace = ids or everything or changed_since is not None or not (files or remove)
    settings = Targets(Path.cwd()).settings_of(target)
    candidates = _choose(ids, everything, changed_since, settings) if needs_workspace else []
    client = connect_to_server(target)
    deployed = deploying.deployed(client)
    reusable = {} if rebuild else deployed
    releases = [_release(client, candidate, reusable, settings) for candidate in candidates]
    releases += [_release_file(client, file) for file in files]
    releases += [Release(project=project, bundle=None) for project in remove]
    if not releases:
        notify(f"No project has changed since {changed_since}.")

    to_run: list[str] = []

    def check(plans: tuple[ProjectPlan, ...]) -> None:
        for each in (each for each in plans if trigger and each.project not in remove):
            to_run.extend(_dags_to_run(each, deployed, ids))

    state = {True: SchedulingState.ACTIVE, False: SchedulingState.PAUSED, None: None}[active]
    if len({release.project for release in releases}) < len(releases):
        raise UserError("A project is named twice. Name each once.")
    rollout = Rollout(releases=tuple(releases), state=state)
    carry_out(client, rollout, only_plan=plan, yes=yes, output=output, check=check)
    if not plan:
        _run(client, to_run, follow, output)


def _is_bundle(name: str) -> bool:
    return name.endswith((BUNDLE_SUFFIX, ".zip")) and Path(name).is_file()


def _choose(
    ids: list[str], everything: bool, changed_since: str | None, target: Target | None
) -> list[Candidate]:
    selection = Selection(Path.cwd(), target)
    if everything:
        return selection.everything()
    if changed_since is not None:
        return selection.changed_since(changed_since)
    return selection.named(ids) if ids else [selection.here()]


def _release(
    client: Client, candidate: Candidate, deployed: Mapping[str, Deployed], target: Target | None
) -> Release:
    name = candidate.project.name
    if (has := deployed.get(name)) and has.version.source == candidate.unlocked.listing.source:
        return Release(project=name, bundle=has.version.bundle, commit=candidate.commit)
    bundle = candidate.bundle(notify)
    if target and target.registry:
        from dexaflow.deploy.images.building import Builder, destination

        repository = destination(candidate.project, target)
        builder = Builder(target.base_image, target.platforms, notify)
        pushed = builder.project_image(candidate.project, bundle).push(repository, notify)
        bundle = bundle.plus(IMAGE, pushed.encode())
    deploying.upload(client, bundle.listing.digest, bundle.pack)
    return Release(project=name, bundle=bundle.listing.digest, commit=candidate.commit)


def _release_file(client: Client, file: Path) -> Release:
    from dexaflow.deploy.unpacking import inspect

    with os_errors_as(f"Cannot read {file}"), file.open("rb") as packed:
        found = inspect(packed)
        packed.seek(0)
        deploying.upload(client, found.listing.digest, lambda to: shutil.copyfileobj(packed, to))
    return Release(project=found.manifest.project, bundle=found.listing.digest)


def _dags_to_run(
    plan: ProjectPlan, deployed: Mapping[str, Deployed], named: Collection[str]
) -> list[str]:
    dag_ids = [dag.dag_id for dag in plan.dags if not dag.is_removed]
    if plan.is_unchanged and plan.project in deployed:
        dag_ids = list(deployed[plan.project].dag_ids)
    chosen = [dag_id for dag_id in dag_ids if dag_id in named]
    if not chosen and len(dag_ids) != 1:
        raise UserError(
            f"{plan.project} has {len(dag_ids)} Dags. Name the one to trigger, as in "
            "`dexaflow deploy DAG --trigger`. Nothing has been deployed."
        )
    return chosen or dag_ids


def _run(client: Client, dag_ids: list[str], follow: bool, output: Output) -> None:
    runs = {}
    for dag_id in dag_ids:
        if client.get("/api/v2/dags/{}", dag_id)["is_paused"]:
            client.patch("/api/v2/dags/{}", dag_id, body={"is_paused": False})
            notify(f"✓ Unpaused {dag_id}")
        body = {"logical_date": datetime.now(UTC)}  # as under `dexaflow run`
        run = client.post("/api/v2/dags/{}/dagRuns", dag_id, body=body)
        runs[dag_id] = run["dag_run_id"]
        notify(f"✓ Triggered {dag_id} {runs[dag_id]}")
    if follow and runs:
        from dexaflow.cli import following

        raise typer.Exit(max([following.follow(client, *run) for run in runs.items()]))
