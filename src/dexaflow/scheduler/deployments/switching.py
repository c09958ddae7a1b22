"""Making releases current, with their Dags and their entries in the audit log."""

from collections.abc import Collection, Mapping

from msgspec import json, structs

from dexaflow.model.access import AuditEntry
from dexaflow.model.commands import SetSchedulingState
from dexaflow.model.dag import Origin
from dexaflow.model.deployment import Deployment, Release, Rollout
from dexaflow.model.errors import NotFoundError
from dexaflow.model.ids import Ids
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.catalog import registry
from dexaflow.scheduler.deployments import planning
from dexaflow.scheduler.deployments.parsing import ParsedBundle
from dexaflow.store import StoreError, deployments, origins


class Switch:
    """One rollout, within one batch."""

    def __init__(
        self, batch: Batch, rollout: Rollout, parses: Mapping[str, ParsedBundle], user: str
    ) -> None:
        self._batch = batch
        self._rollout = rollout
        self._parses = parses
        self._user = user
        self._ids = Ids()

    def apply(self) -> list[Deployment]:
        """All that can be refused is refused before anything has changed."""
        tx = self._batch.transaction
        current = deployments.current(tx)
        releases = planning.changed(self._rollout.releases, current)
        planning.check_ids(tx, releases, self._parses)
        made = [
            self._record(it, it.bundle, current.get(it.project)) for it in releases if it.bundle
        ]

        for release in releases:
            if old := current.get(release.project):
                tx.save(structs.replace(old, is_current=False))
            self._retire(release)
        for deployment in made:
            tx.save(deployment)
            self._register(deployment)
        self._set_states()
        return made

    def _record(self, release: Release, bundle: str, old: Deployment | None) -> Deployment:
        history = deployments.history(self._batch.transaction, release.project)
        previous = old.number if old else None
        if release.restores is not None:
            restored = next((it for it in history if it.number == release.restores), None)
            if not restored or restored.bundle != bundle:
                raise NotFoundError(f"{release.project} has no such version {release.restores}.")
            previous = restored.previous
        return Deployment(
            project=release.project,
            number=history[0].number + 1 if history else 1,
            bundle=bundle,
            source=self._parses[bundle].loaded.inspection.listing.source,
            action=self._rollout.action,
            commit=release.commit,
            deployed_by=self._user,
            deployed_at=self._batch.now,
            previous=previous,
        )

    def _retire(self, release: Release) -> None:
        """The Dags that go, or move to another file, so that their ids are free."""
        parse = self._parses[release.bundle] if release.bundle else None
        staying = {(origin.file, dag.spec.dag_id) for origin, dag in parse.dags} if parse else ()
        for dag in deployments.live_dags(self._batch.transaction):
            if dag.project == release.project and (dag.file, dag.dag_id) not in staying:
                registry.retire(self._batch, dag.dag_id)
                if not parse:
                    self._audit("undeploy", dag.dag_id, project=release.project)
        forget_other_files(self._batch, release.project, parse.files if parse else ())

    def _register(self, deployment: Deployment) -> None:
        for origin, parsed in self._parses[deployment.bundle].files.items():
            result = registry.register_file(self._batch, origin, parsed, deployment.bundle)
            if result.error:
                # Only this undoes what the batch has done so far.
                raise StoreError(f"Nothing has been deployed. {result.error}")
            for dag_id in result.dag_ids:
                self._audit(
                    deployment.action,
                    dag_id,
                    project=deployment.project,
                    version=deployment.number,
                    bundle=deployment.bundle,
                    commit=deployment.commit,
                )

    def _set_states(self) -> None:
        state = self._rollout.state
        projects = {release.project for release in self._rollout.releases}
        for dag in deployments.live_dags(self._batch.transaction):
            if state and dag.project in projects and dag.scheduling_state is not state:
                self._batch.command(SetSchedulingState(dag.dag_id, state))
                self._audit("patch_dag", dag.dag_id, scheduling_state=state)

    def _audit(self, event: str, dag_id: str, **facts: object) -> None:
        now = self._batch.now
        entry = AuditEntry(
            id=self._ids.new(now),
            at=now,
            event=event,
            owner=self._user,
            dag_id=dag_id,
            extra=json.encode(facts).decode(),
        )
        self._batch.save(entry)


def forget_other_files(batch: Batch, project: str, kept: Collection[Origin]) -> None:
    names = {origin.file for origin in kept}
    for origin in origins.known(batch.transaction):
        if origin.project == project and origin.file not in names:
            registry.forget_file(batch, origin)
