"""Runs."""

from collections.abc import Sequence

from dexaflow.api.call import Call
from dexaflow.api.views import Json
from dexaflow.api.views.dags import version_view
from dexaflow.model.ids import number_of
from dexaflow.model.run import Run, RunKey
from dexaflow.store.browse.dags import display_names
from dexaflow.store.browse.runs import version_ids


def run_views(call: Call, runs: Sequence[Run]) -> list[Json]:
    versions = versions_by_run(call, runs)
    return [_view(run, own) for run in runs if (own := versions[run.key])]


def run_view(call: Call, run: Run) -> Json:
    return _view(run, versions_by_run(call, [run])[run.key])


def versions_by_run(call: Call, runs: Sequence[Run]) -> dict[RunKey, list[Json]]:
    """The earliest first. A run whose Dag has just been deleted has none."""
    ids = version_ids(call.tx, runs)
    names = display_names(call.tx, {run.dag_id for run in runs})
    views = {
        id: version_view(version, names.get(version.dag_id, version.dag_id))
        for id, version in call.versions(id for own in ids.values() for id in own).items()
    }
    return {key: [views[id] for id in sorted(own) if id in views] for key, own in ids.items()}


def light_run_view(run: Run) -> Json:
    return {
        "id": number_of(run.id),
        "dag_id": run.dag_id,
        "run_id": run.run_id,
        "state": run.state,
        "logical_date": run.logical_date,
        "run_after": run.run_after,
        "start_date": run.start_date,
        "end_date": run.end_date,
        "duration": run.duration,
    }


def _view(run: Run, versions: list[Json]) -> Json:
    return {
        "dag_run_id": run.run_id,
        "dag_id": run.dag_id,
        "dag_display_name": versions[-1]["dag_display_name"],
        "state": run.state,
        "run_type": run.run_type,
        "triggered_by": run.triggered_by,
        "triggering_user_name": run.triggering_user_name,
        "conf": run.conf,
        "note": run.note,
        "logical_date": run.logical_date,
        "data_interval_start": run.data_interval_start,
        "data_interval_end": run.data_interval_end,
        "partition_key": run.partition_key,
        "partition_date": run.partition_date,
        "run_after": run.run_after,
        "queued_at": run.queued_at,
        "start_date": run.start_date,
        "end_date": run.end_date,
        "duration": run.duration,
        "last_scheduling_decision": run.end_date or run.start_date,
        "dag_versions": versions,
        "bundle_version": versions[-1]["bundle_version"],
        "team_name": None,
    }
