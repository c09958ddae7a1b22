"""What a rollout would change, and whether it may."""

from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct, structs

from dexaflow.deploy import changes
from dexaflow.deploy.unpacking import Inspection
from dexaflow.model.dag import Origin
from dexaflow.model.data import Connection, Variable
from dexaflow.model.deployment import Deployment, Difference, ProjectPlan, Release, Rollout
from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.scheduler.deployments.parsing import ParsedBundle
from dexaflow.store import Transaction, deployments


def against(rollout: Rollout, current: Mapping[str, Deployment]) -> Rollout:
    """One that was sent with no plan counts as planned against what is current now."""

    def pinned(release: Release) -> Release:
        number = has.number if (has := current.get(release.project)) else 0
        return structs.replace(release, replaces=number) if release.replaces is None else release

    return structs.replace(rollout, releases=tuple(map(pinned, rollout.releases)))


def changed(releases: Iterable[Release], current: Mapping[str, Deployment]) -> list[Release]:
    """Those that are not so already. Refuses one whose plan is out of date."""
    found = []
    for release in releases:
        has = current.get(release.project)
        if not has and not release.bundle:
            raise NotFoundError(f"There is no project {release.project!r} on this server.")
        if has and has.bundle == release.bundle:
            continue
        if release.replaces != (has.number if has else 0):
            raise ConflictError(
                f"{release.project} was changed by someone else after the plan was made. "
                "Nothing has been deployed. Run the command again."
            )
        found.append(release)
    return found


def check_ids(
    tx: Transaction, releases: Collection[Release], parses: Mapping[str, ParsedBundle]
) -> None:
    """An id stays with the project that has it, unless that gives it up in the same rollout."""
    replaced = {release.project for release in releases}
    holders = {
        dag.dag_id: Origin(project=dag.project, file=dag.file)
        for dag in deployments.live_dags(tx)
        if dag.project not in replaced
    }
    for release in releases:
        for origin, dag in parses[release.bundle].dags if release.bundle else ():
            if origin.project != release.project:
                raise UserError(f"That bundle is of {origin.project}, not of {release.project}.")
            if (holder := holders.get(dag.spec.dag_id)) is None:
                holders[dag.spec.dag_id] = origin
                continue
            fix = "Rename one of them."
            if holder.project not in replaced:
                fix = (
                    f"Rename one of them. If it has moved, deploy {holder.project} together with "
                    f"{origin.project}, or add `--remove {holder.project}`."
                )
            raise ConflictError(
                f"The Dag {dag.spec.dag_id!r} is declared in {holder.project}/{holder.file} "
                f"and in {origin.project}/{origin.file}. {fix}"
            )


def plan(
    tx: Transaction,
    project: str,
    current: int,
    before: Inspection | None,
    parse: ParsedBundle | None,
) -> ProjectPlan:
    old = {version.dag_id: version.spec for version in deployments.live_versions(tx, [project])}
    new = {dag.spec.dag_id: dag.spec for _, dag in parse.dags} if parse else {}
    dags = tuple(changes.dag_change(id, old.get(id), new.get(id)) for id in sorted(old | new))
    if not parse:
        return ProjectPlan(project=project, current=current, dags=dags)
    loaded = parse.loaded
    connections, variables = _needs(parse)
    return ProjectPlan(
        project=project,
        current=current,
        dags=dags,
        files=changes.file_changes(before, loaded.inspection) if before else Difference(),
        dependencies=changes.dependency_changes(before, loaded.inspection),
        missing_connections=_missing(tx, parse, Connection, "AIRFLOW_CONN_", connections),
        missing_variables=_missing(tx, parse, Variable, "AIRFLOW_VAR_", variables),
        warnings=(
            *loaded.environment.warnings,
            *_unlisted("connections", loaded.project.overrides.connections, connections),
            *_unlisted("variables", loaded.project.overrides.variables, variables),
            *(f"{dag.spec.dag_id}: {text}" for _, dag in parse.dags for text in dag.warnings),
        ),
    )


def _needs(parse: ParsedBundle) -> tuple[set[str], set[str]]:
    overrides = parse.loaded.project.overrides
    connections = {*(overrides.connections or ()), *(a.conn for a in overrides.alerts.on_failure)}
    variables = set(overrides.variables or ())
    for file in parse.files.values():
        connections.update(file.reads.connections, changes.named_connections(file.source))
        variables.update(changes.named_variables(file.source))
    return connections, variables


def _missing(
    tx: Transaction, parse: ParsedBundle, kind: type[Struct], prefix: str, names: set[str]
) -> tuple[str, ...]:
    unset = (name for name in names if prefix + name.upper() not in parse.loaded.codebase.environ)
    return tuple(sorted(name for name in unset if not tx.get(kind, name)))


def _unlisted(key: str, listed: Collection[str] | None, names: set[str]) -> list[str]:
    return [
        f"The code names {name!r}, and will not get it: add it to `{key}` in dexaflow.yaml."
        for name in sorted(names)
        if listed is not None and name not in listed
    ]
