"""Dags and runs."""

from msgspec import structs

from dexaflow.model.commands import ClearRun, SetRunNote, TriggerRun
from dexaflow.model.dag import Dag
from dexaflow.model.errors import ConflictError, NotFoundError
from dexaflow.model.run import Run, RunKey, TaskInstance
from dexaflow.model.sdk.reads import (
    GetDag,
    GetDagRun,
    GetDagRunState,
    GetDRCount,
    GetPreviousDagRun,
    GetPrevSuccessfulDagRun,
)
from dexaflow.model.sdk.refusal import ErrorResponse, ErrorType
from dexaflow.model.sdk.startup import DagRunResult
from dexaflow.model.sdk.writes import TriggerDagRun, UpdateDagRunNote
from dexaflow.model.states import RunState, RunType, TriggeredBy
from dexaflow.scheduler.requests.dispatch import Caller, Response, answer, perform, response
from dexaflow.store import lookups
from dexaflow.store.lookups import Selection


@answer.register
def _dag(request: GetDag, caller: Caller) -> Response:
    dag = find_dag(caller, request.dag_id)
    version = caller.batch.engine.version(dag.version_id)
    return response(
        "DagResult",
        dag_id=dag.dag_id,
        is_paused=dag.is_paused,
        bundle_name=dag.project,
        bundle_version=version.origin.bundle,
        relative_fileloc=dag.file,
        owners=dag.owners,
        tags=sorted(version.spec.tags),
        next_dagrun=dag.next_logical_date,
    )


@answer.register
def _run(request: GetDagRun, caller: Caller) -> Response:
    run = _find_run(caller, RunKey(request.dag_id, request.run_id))
    return response("DagRunResult", **structs.asdict(DagRunResult.of(run)))


@answer.register
def _state(request: GetDagRunState, caller: Caller) -> Response:
    run = _find_run(caller, RunKey(request.dag_id, request.run_id))
    return response("DagRunStateResult", state=run.state)


@answer.register
def _previous(request: GetPreviousDagRun, caller: Caller) -> Response:
    transaction = caller.batch.transaction
    run = lookups.previous_run(transaction, request.dag_id, request.logical_date, request.state)
    return response("PreviousDagRunResult", dag_run=run and DagRunResult.of(run))


@answer.register
def _previous_success(request: GetPrevSuccessfulDagRun, caller: Caller) -> Response:
    transaction = caller.batch.transaction
    instance = transaction.get(TaskInstance, request.ti_id)
    own = instance and transaction.get(Run, *instance.run_key)
    previous = None
    if own and own.logical_date:
        previous = lookups.previous_run(transaction, own.dag_id, own.logical_date, RunState.SUCCESS)
    if previous is None:
        return response("PrevSuccessfulDagRunResult")
    return response(
        "PrevSuccessfulDagRunResult",
        data_interval_start=previous.data_interval_start,
        data_interval_end=previous.data_interval_end,
        start_date=previous.start_date,
        end_date=previous.end_date,
    )


@answer.register
def _count(request: GetDRCount, caller: Caller) -> Response:
    selection = Selection(
        dag_id=request.dag_id, run_ids=request.run_ids, logical_dates=request.logical_dates
    )
    count = lookups.count_runs(caller.batch.transaction, selection, request.states)
    return response("DRCount", count=count)


@perform.register
def _trigger(request: TriggerDagRun, caller: Caller) -> ErrorResponse | None:
    parent = _find_run(caller, caller.own_try().run_key)
    try:
        caller.batch.command(
            TriggerRun(
                dag_id=request.dag_id,
                run_id=request.run_id,
                run_type=RunType.OPERATOR_TRIGGERED,
                triggered_by=TriggeredBy.OPERATOR,
                logical_date=request.logical_date,
                run_after=request.run_after,
                partition_key=request.partition_key,
                conf=request.conf or {},
                note=request.note,
                user=parent.triggering_user_name,
            )
        )
    except ConflictError:
        if not request.reset_dag_run:
            return ErrorResponse(ErrorType.DAGRUN_ALREADY_EXISTS)
        caller.batch.command(ClearRun(RunKey(request.dag_id, request.run_id)))
    return None


@perform.register
def _note(request: UpdateDagRunNote, caller: Caller) -> None:
    caller.batch.command(SetRunNote(caller.own_try(request.ti_id).run_key, request.note or None))


def find_dag(caller: Caller, dag_id: str) -> Dag:
    if dag := caller.batch.transaction.get(Dag, dag_id):
        return dag
    raise NotFoundError(f"There is no Dag {dag_id!r}.")


def _find_run(caller: Caller, key: RunKey) -> Run:
    if run := caller.batch.transaction.get(Run, *key):
        return run
    raise NotFoundError(f"Dag {key.dag_id!r} has no run {key.run_id!r}.")
