"""Puts the scheduler's questions to a Dag's own timetable and partition mappers."""

from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import pendulum
from airflow.configuration import conf
from airflow.serialization.encoders import coerce_to_core_timetable
from airflow.timetables import base
from airflow.utils.types import DagRunType
from msgspec.structs import replace

from dexaflow.model.assets import AssetKey
from dexaflow.model.errors import UserError
from dexaflow.model.questions import (
    ManualRun,
    MapPartitions,
    MappedPartition,
    NextRuns,
    Question,
    RunsBetween,
    SourcePartition,
    TargetPartition,
)
from dexaflow.model.states import RunType
from dexaflow.model.timetable import (
    DataInterval,
    Requirement,
    RunInfo,
    TimeRestriction,
    interval_basis,
)


def answer(question: Question, dag: Any) -> RunInfo | list[RunInfo] | list[MappedPartition]:
    timetable = _evaluable(dag.timetable)
    match question:
        case NextRuns():
            return _next_runs(timetable, question)
        case RunsBetween():
            return list(islice(_runs_between(timetable, question), question.limit))
        case ManualRun():
            return _manual_run(timetable, question)
        case MapPartitions(sources=sources, assets=assets):
            return [_map_partition(timetable, source, assets) for source in sources]


def _evaluable(timetable: Any) -> Any:
    """The SDK's timetables only hold settings. The one inside them may be the user's."""
    if hasattr(timetable, "next_dagrun_info_v2"):
        return timetable
    if (inner := getattr(timetable, "timetable", None)) is not None:
        return _evaluable(inner)
    return coerce_to_core_timetable(timetable)


def _theirs(moment: datetime | None) -> Any:
    return moment and pendulum.instance(moment).in_timezone("UTC")


def _ours(moment: Any) -> datetime:
    if not isinstance(moment, datetime) or moment.tzinfo is None:
        raise UserError(f"It gave {moment!r} where a datetime with a time zone is needed.")
    return datetime.fromisoformat(moment.isoformat()).astimezone(UTC)


def _their_interval(interval: DataInterval | None) -> Any:
    return interval and base.DataInterval(_theirs(interval.start), _theirs(interval.end))


def _our_interval(interval: Any) -> DataInterval | None:
    return DataInterval(_ours(interval.start), _ours(interval.end)) if interval else None


def _our_run(info: Any) -> RunInfo:
    date = info.partition_date and _ours(info.partition_date)
    return RunInfo(
        _ours(info.run_after), _our_interval(info.data_interval), info.partition_key, date
    )


def _series(timetable: Any, last: RunInfo | None, limits: TimeRestriction) -> Iterator[RunInfo]:
    bounds = base.TimeRestriction(_theirs(limits.earliest), _theirs(limits.latest), limits.catchup)
    while True:
        previous = last and base.DagRunInfo(
            _theirs(last.run_after),
            _their_interval(last.data_interval),
            _theirs(last.partition_date),
            last.partition_key,
        )
        info = timetable.next_dagrun_info_v2(last_dagrun_info=previous, restriction=bounds)
        if info is None:
            return
        run = _our_run(info)
        if last and run == replace(last, run_id=None):
            raise UserError(f"It gave the run at {run.run_after} again, in place of the next one.")
        yield (last := run)


def _named(timetable: Any, run_type: RunType, run: RunInfo) -> RunInfo:
    extra = {"partition_key": run.partition_key} if run_type is RunType.SCHEDULED else {}
    run_id = timetable.generate_run_id(
        run_type=DagRunType(run_type.value),
        run_after=_theirs(run.run_after),
        data_interval=_their_interval(run.data_interval),
        **extra,
    )
    return replace(run, run_id=run_id)


def _next_runs(timetable: Any, question: NextRuns) -> list[RunInfo]:
    runs = []
    try:
        for run in islice(_series(timetable, question.last, question.restriction), question.limit):
            runs.append(_named(timetable, RunType.SCHEDULED, run))
            if question.until and run.run_after > question.until:
                break
    except Exception:
        # The runs before the fault are good, and the next question will begin with it.
        if not runs:
            raise
    return runs


def _runs_between(timetable: Any, question: RunsBetween) -> Iterator[RunInfo]:
    earliest, latest = question.earliest, question.latest
    if not timetable.partitioned:
        return _series(timetable, None, TimeRestriction(earliest, latest, catchup=True))
    # The bounds keep their offsets, since partitions go by wall time.
    infos = timetable.iter_partition_dagrun_infos(
        earliest=pendulum.instance(earliest), latest=pendulum.instance(latest)
    )
    return map(_our_run, infos)


def _manual_run(timetable: Any, question: ManualRun) -> RunInfo:
    interval = question.data_interval
    basis = interval_basis(question.run_type, question.logical_date, question.run_after)
    if basis and not interval:
        inferred = timetable.infer_manual_data_interval(run_after=_theirs(basis))
        interval = _our_interval(inferred)
    date = timetable.resolve_partition_date(question.partition_key)
    run = RunInfo(question.run_after, interval, question.partition_key, date and _ours(date))
    return _named(timetable, question.run_type, run)


def _map_partition(
    timetable: Any, source: SourcePartition, assets: tuple[AssetKey, ...]
) -> MappedPartition:
    """A key that cannot be mapped is reported and passed over, so that later ones still are."""
    subject = f"partition {source.key!r} of the asset {source.asset.name!r}"
    try:
        mapper = timetable.get_partition_mapper(name=source.asset.name, uri=source.asset.uri)
        mapped = mapper.to_downstream(source.key)
        keys = [mapped] if isinstance(mapped, str) else sorted(mapped)
        carried = mapper.carry_partition_date(_theirs(source.date))
    except Exception as error:
        return MappedPartition(error=f"Could not map {subject}: {type(error).__name__}: {error}")
    limit = mapper.max_downstream_keys or conf.getint(
        "scheduler", "partition_mapper_max_downstream_keys"
    )
    if len(keys) > limit:
        return MappedPartition(
            error=f"The {subject} maps to {len(keys)} partitions, and the limit is {limit}. "
            "Raise the mapper's max_downstream_keys."
        )
    return MappedPartition(
        tuple(
            TargetPartition(
                key,
                carried and _ours(carried),
                tuple(_requirement(timetable, asset, key) for asset in assets),
            )
            for key in keys
        )
    )


def _requirement(timetable: Any, asset: AssetKey, key: str) -> Requirement:
    mapper = timetable.get_partition_mapper(name=asset.name, uri=asset.uri)
    try:
        anchor = mapper.to_partition_date(key)
        date = anchor and _ours(anchor)
    except Exception:
        date = None  # As on Airflow, a key that is no date gives a run without one.
    if not mapper.is_rollup:
        return Requirement(asset=asset, date=date)
    try:
        keys = frozenset(mapper.to_upstream(key))
    except Exception:
        return Requirement(asset=asset, failed=True)
    enough = (n for n in range(len(keys) + 1) if mapper.wait_policy.is_satisfied(n, len(keys)))
    return Requirement(asset=asset, keys=keys, count=next(enough, len(keys) + 1), date=date)
