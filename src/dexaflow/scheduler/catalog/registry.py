"""Making the store say what a file gave: its Dags, their warnings and its import error."""

from collections.abc import Collection
from pathlib import PurePosixPath
from uuid import uuid4

from msgspec import Struct

from dexaflow.model.codebase import ParsedDag, ParsedFile
from dexaflow.model.commands import RetireDag
from dexaflow.model.dag import Dag, DagWarning, ImportFailure, Origin
from dexaflow.model.errors import UserError
from dexaflow.model.instructions import Ask
from dexaflow.model.listeners import ImportFailed, TellListeners
from dexaflow.model.protocol import Call
from dexaflow.model.run import Pool
from dexaflow.model.spec import DEFAULT_POOL
from dexaflow.scheduler.batch import Batch
from dexaflow.scheduler.projects import registration
from dexaflow.store import StoreError, origins

_MISSING_POOL = "non-existent pool"
_FROM_IMPORT = "import"


class Registered(Struct, kw_only=True):
    dag_ids: list[str] = []
    changed: list[str] = []
    """Those of them that are new, are back, or have a new version."""
    error: str | None = None
    error_line: int | None = None
    taken_ids: set[str] = set()
    """Declared here, but held by another file."""
    missing_pools: set[str] = set()
    is_news: bool = False
    """Whether a Dag came, changed or went, or the import error did."""


def register_file(batch: Batch, origin: Origin, file: ParsedFile, code_digest: str) -> Registered:
    """Dags that the file no longer gives are retired. An id stays with the file that has it."""
    held = origins.dag_ids(batch.transaction, origin)
    result = Registered(error_line=file.error_line)
    errors = [file.error] if file.error else []
    for dag in file.dags:
        dag_id = dag.spec.dag_id
        before = batch.transaction.get(Dag, dag_id)
        if before and not before.is_stale and dag_id not in held:
            result.taken_ids.add(dag_id)
            errors.append(_duplicate(before, origin))
            continue
        try:
            after = batch.command(registration(dag, file, origin, code_digest))
        except StoreError:
            raise
        except UserError as refusal:
            errors.append(str(refusal))
            continue
        result.dag_ids.append(dag_id)
        if not before or before.is_stale or before.version_id != after.version_id:
            result.changed.append(dag_id)
        result.missing_pools |= _set_warnings(batch, dag)
    gone = held.difference(result.dag_ids)
    for dag_id in gone:
        retire(batch, dag_id)
    result.error = "\n\n".join(errors) or None
    error_before = _set_failure(batch, origin, result)
    if result.error and file.has_import_listeners:
        job = TellListeners((ImportFailed(origin.file, result.error, is_new=not error_before),))
        batch.instructions.append(Ask(Call(uuid4(), origin.codebase, job)))
    result.is_news = bool(result.changed or gone) or result.error != error_before
    return result


def retire(batch: Batch, dag_id: str) -> None:
    batch.command(RetireDag(dag_id))
    batch.transaction.delete(*origins.warnings(batch.transaction, dag_id))


def forget_file(batch: Batch, origin: Origin) -> None:
    """Its Dags keep their history."""
    register_file(batch, origin, ParsedFile(), "")


def forget_all_but(batch: Batch, kept: Collection[Origin]) -> None:
    for origin in origins.known(batch.transaction).difference(kept):
        forget_file(batch, origin)


def _duplicate(holder: Dag, origin: Origin) -> str:
    first = PurePosixPath(holder.project, holder.file)
    second = PurePosixPath(origin.project, origin.file)
    return (
        f"Duplicate Dag id {holder.dag_id!r}: it is declared in {first} and in {second}. "
        "The first is the one that runs. Rename one of them."
    )


def _set_failure(batch: Batch, origin: Origin, result: Registered) -> str | None:
    """Returns the error that it had before."""
    tx = batch.transaction
    old = tx.get(ImportFailure, origin.project, origin.file)
    if result.error:
        failure = ImportFailure(
            id=old.id if old else origins.next_failure_id(tx),
            project=origin.project,
            file=origin.file,
            message=result.error,
            line=result.error_line,
            at=batch.now,
        )
        tx.save(failure)
    elif old:
        tx.delete(old)
    return old.message if old else None


def _set_warnings(batch: Batch, dag: ParsedDag) -> set[str]:
    """Returns the pools that it names in vain."""
    tx, dag_id = batch.transaction, dag.spec.dag_id
    pools = {task.pool for task in dag.spec.tasks} - {DEFAULT_POOL}
    missing = {name for name in pools if not tx.get(Pool, name)}
    messages = {
        _FROM_IMPORT: "\n".join(dag.warnings),
        _MISSING_POOL: "\n".join(
            f"There is no pool {name!r}. Its tasks wait until you add it under Admin > Pools."
            for name in sorted(missing)
        ),
    }
    old = {warning.kind: warning for warning in origins.warnings(tx, dag_id)}
    for kind, message in messages.items():
        if not message and kind in old:
            tx.delete(old[kind])
        elif message and (kind not in old or old[kind].message != message):
            tx.save(DagWarning(dag_id=dag_id, kind=kind, message=message, at=batch.now))
    return missing
