"""What `deploy`, `rollback` and `promote` share: show the plan, ask, and carry it out."""

import sys
from collections.abc import Callable, Iterator
from typing import Annotated

import typer
from msgspec import structs

from dexaflow.cli.terminal import Output, confirm, notify, print_json, printable
from dexaflow.client import Client, deploying
from dexaflow.deploy.bundle import SHORT
from dexaflow.model.deployment import Action, DagChange, Difference, Outcome, ProjectPlan, Rollout
from dexaflow.model.errors import UserError

PlanOption = Annotated[bool, typer.Option("--plan", help="Only show what would change.")]

_MOST_LISTED = 20


def carry_out(
    client: Client,
    rollout: Rollout,
    *,
    only_plan: bool,
    yes: bool,
    output: Output,
    check: Callable[[tuple[ProjectPlan, ...]], None] = lambda _: None,
) -> Outcome:
    """`check` sees the plans before anything has changed, and may refuse them."""
    say = notify if output is Output.JSON else lambda line: print(printable(line), flush=True)
    plans = deploying.roll_out(client, structs.replace(rollout, dry_run=True), notify).plans
    for plan in plans:
        say("\n".join(_describe(plan, client.name)))
    check(plans)
    outcome = Outcome(plans=plans)
    has_changes = not all(plan.is_unchanged for plan in plans)
    if not only_plan and (has_changes or rollout.state):
        if has_changes and not yes:
            _confirm(rollout, plans, client.name)
        releases = tuple(
            structs.replace(release, replaces=plan.current)
            for release, plan in zip(rollout.releases, plans, strict=True)
        )
        made = deploying.roll_out(client, structs.replace(rollout, releases=releases), notify)
        outcome = structs.replace(made, plans=plans)
        for new in made.deployments:
            say(
                f"✓ {new.project} is at version {new.number} on {client.name}, {new.bundle[:SHORT]}"
            )
        for removed in (release.project for release in releases if not release.bundle):
            say(f"✓ Removed {removed} from {client.name}. Its history stays.")
        if rollout.state:
            say(f"✓ The Dags are {rollout.state}")
    if output is Output.JSON:
        print_json({"plans": outcome.plans, "deployments": outcome.deployments})
    return outcome


def _confirm(rollout: Rollout, plans: tuple[ProjectPlan, ...], target: str) -> None:
    """A script cannot be asked, and needs --yes for whatever takes something away."""
    confirm(f"Go ahead on {target}?", even_a_script=rollout.action is Action.ROLLBACK)
    gone = [dag.dag_id for plan in plans for dag in plan.dags if dag.is_removed]
    if gone and not sys.stdin.isatty():
        raise UserError(f"This would remove {', '.join(gone)}. Add --yes if that is what you want.")


def _describe(plan: ProjectPlan, target: str) -> Iterator[str]:
    if plan.is_unchanged:
        yield f"{plan.project} is unchanged on {target}, at version {plan.current}."
        return
    state = f"now at version {plan.current}" if plan.current else "new there"
    yield f"Plan for {plan.project} on {target}, {state}:"
    for dag in plan.dags:
        yield from _describe_dag(dag)
    yield from _listed("  ", "file", plan.files)
    yield from _listed("  ", "dependency", plan.dependencies)
    yield from (f"  ! the Connection {name} is missing" for name in plan.missing_connections)
    yield from (f"  ! the Variable {name} is missing" for name in plan.missing_variables)
    yield from (f"  ! {warning}" for warning in plan.warnings)


def _describe_dag(dag: DagChange) -> Iterator[str]:
    if dag.is_removed:
        yield f"  - Dag {dag.dag_id}"
    elif dag.tasks or dag.edges or dag.schedule or dag.settings:
        yield f"  {'+' if dag.is_added else '~'} Dag {dag.dag_id}"
        yield from _listed("      ", "schedule", dag.schedule)
        yield from _listed("      ", "task", dag.tasks)
        yield from _listed("      ", "edge", dag.edges)
        yield from _listed("      ", "setting", Difference(changed=dag.settings))


def _listed(indent: str, noun: str, difference: Difference) -> Iterator[str]:
    signed = {"-": difference.removed, "+": difference.added, "~": difference.changed}
    for sign, items in signed.items():
        yield from (f"{indent}{sign} {noun} {item}" for item in items[:_MOST_LISTED])
        if len(items) > _MOST_LISTED:
            yield f"{indent}{sign} and {len(items) - _MOST_LISTED:,} more; --output json lists all"
