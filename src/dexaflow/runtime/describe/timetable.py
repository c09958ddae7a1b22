"""A Dag's timetable as plain data.

Each built-in timetable exists twice under one name, in `airflow.sdk` and in `airflow.timetables`,
and Dags use both. The second keeps most settings in private attributes of the same names.
"""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.timetables._cron import CronMixin
from croniter import CroniterBadDateError, CroniterError, croniter
from msgspec import to_builtins
from msgspec.structs import replace
from pendulum import FixedTimezone, timezone

from dexaflow.model import timetable as spec
from dexaflow.model.assets import AssetAlias, AssetCondition, links_of
from dexaflow.model.errors import UserError
from dexaflow.runtime.describe.assets import describe_condition

_BUILT_IN_MODULES = ("airflow.timetables.", "airflow.sdk.definitions.timetables.")


def describe_timetable(dag: Any) -> spec.Timetable:
    try:
        return _describe(dag.timetable)
    except UserError as error:
        raise UserError(f"Dag {dag.dag_id!r}: {error}") from None


def _describe(timetable: Any) -> spec.Timetable:
    kind = type(timetable)
    if not kind.__module__.startswith(_BUILT_IN_MODULES):
        return _custom(timetable)
    return replace(_BUILT_IN[kind.__name__](timetable), type_name=kind.__name__)


def _setting(timetable: Any, name: str) -> Any:
    return getattr(timetable, name if hasattr(timetable, name) else f"_{name}")


def describe_zone(timetable: Any) -> spec.Zone:
    zone = _setting(timetable, "timezone")
    if isinstance(zone, FixedTimezone):
        return zone.offset or "UTC"
    try:
        return str(timezone(getattr(zone, "key", zone)).name)
    except (ValueError, TypeError, AttributeError):
        raise UserError(
            f'the time zone {zone!r} is not known. Use an IANA name, such as "Europe/Berlin".'
        ) from None


def _expression(timetable: Any) -> str:
    expression: str = _setting(timetable, "expression")
    try:
        croniter(expression, datetime.now()).get_next()
    except CroniterBadDateError:
        raise UserError(
            f"the cron expression {expression!r} can never fire: no coming date matches it."
        ) from None
    except CroniterError as error:
        raise UserError(
            f"the cron expression {expression!r} is not valid: {str(error).rstrip('.')}. "
            'Give minute, hour, day, month and weekday, as in "30 6 * * 1", or a preset such as '
            '"@daily".'
        ) from None
    return expression


def _cron_words(*expressions: str) -> dict[str, Any]:
    descriptions = (CronMixin(expression, "UTC").description for expression in expressions)
    return {"summary": ", ".join(expressions), "description": ", ".join(descriptions)}


def _delta(timetable: Any, name: str) -> spec.Delta:
    delta = _setting(timetable, name)
    if isinstance(delta, timedelta):
        return timedelta(seconds=delta.total_seconds())  # Not pendulum's subclass.
    arguments = {
        key: value
        for key, value in vars(delta).items()
        if value and key != "weekday" and not key.startswith("_")
    }
    day = delta.weekday
    return spec.RelativeDelta(arguments, (day.weekday, day.n) if day else None)


def _delta_words(timetable: Any) -> dict[str, Any]:
    delta = _delta(timetable, "delta")
    return {"summary": str(delta if isinstance(delta, timedelta) else _setting(timetable, "delta"))}


def _cron_trigger(*timetables: Any) -> spec.Timetable:
    expressions = tuple(map(_expression, timetables))
    first = timetables[0]
    return spec.CronTriggerTimetable(
        expressions,
        describe_zone(first),
        _delta(first, "interval"),
        _setting(first, "run_immediately"),
        **_cron_words(*expressions),
    )


def _cron_data_interval(timetable: Any) -> spec.Timetable:
    expression = _expression(timetable)
    return spec.CronDataIntervalTimetable(
        expression, describe_zone(timetable), **_cron_words(expression)
    )


def _cron_partition(timetable: Any) -> spec.Timetable:
    expression = _expression(timetable)
    return spec.CronPartitionTimetable(
        expression,
        describe_zone(timetable),
        _setting(timetable, "run_offset") or 0,
        _setting(timetable, "run_immediately"),
        _setting(timetable, "key_format"),
        **_cron_words(expression),
    )


def _events(timetable: Any) -> spec.Timetable:
    dates = sorted(timetable.event_dates)
    if naive := [date for date in dates if date.tzinfo is None]:
        raise UserError(f"the event date {naive[0]} has no time zone. Give it one.")
    description = "No events"
    if dates:
        first, last = dates[0].isoformat(), dates[-1].isoformat()
        description = f"{len(dates)} events between {first} and {last}"
    return spec.EventsTimetable(
        tuple(datetime.fromisoformat(date.isoformat()).astimezone(UTC) for date in dates),
        timetable.restrict_to_events,
        summary=getattr(timetable, "summary", timetable.description) or f"{len(dates)} events",
        description=timetable.description or description,
    )


def _asset_triggered(timetable: Any) -> spec.Timetable:
    return spec.AssetTriggeredTimetable(
        describe_condition(timetable.asset_condition),
        batch_events=timetable.batch_asset_events,
        summary="Asset",
        description="Triggered by assets",
    )


def _with_time(timetable: Any, conjunction: str) -> dict[str, Any]:
    time = _describe(timetable.timetable)
    if time.asset_condition is not None:
        raise UserError(
            f"{type(timetable).__name__} cannot hold {time.type_name}. "
            "Give it a timetable without assets, and put all the assets in `assets`."
        )
    return {
        "condition": describe_condition(timetable.asset_condition),
        "time": time,
        "summary": f"Asset {conjunction} {time.summary}",
        "description": f"Triggered by assets {conjunction} {time.description}",
    }


def _partitioned_asset(timetable: Any) -> spec.Timetable:
    condition = describe_condition(timetable.asset_condition)
    return spec.PartitionedAssetTimetable(
        condition,
        batch_events=timetable.batch_asset_events,
        mappers=_mappers(timetable, condition),
        summary="Partitioned Asset",
        description="Triggered by assets",
    )


def _mappers(timetable: Any, condition: AssetCondition) -> tuple[spec.PartitionMapperSpec, ...]:
    # Slow to import, and only partitioned Dags need it.
    from airflow.serialization.encoders import coerce_to_core_timetable, encode_partition_mapper

    timetable = coerce_to_core_timetable(timetable)
    mappers = []
    for link in links_of(condition):
        if not isinstance(link, AssetAlias):
            name, uri = getattr(link, "name", ""), getattr(link, "uri", "")
            mapper = timetable.get_partition_mapper(name=name, uri=uri)
            data = to_builtins(encode_partition_mapper(mapper))
            mappers.append(spec.PartitionMapperSpec(link, mapper.is_rollup, data))
    return tuple(mappers)


def _custom(timetable: Any) -> spec.Timetable:
    if not hasattr(timetable, "next_dagrun_info_v2"):
        raise UserError(
            f"the timetable {type(timetable).__name__} cannot give run times. "
            "Derive it from airflow.timetables.base.Timetable."
        )
    words = {
        name: getattr(timetable, name) or "" for name in ("type_name", "summary", "description")
    }
    time = spec.CustomTimetable(
        timetable.serialize(),
        timetable.periodic,
        timetable.partitioned,
        timetable.partitioned_at_runtime,
        **words,
    )
    if not (timetable.asset_triggered or timetable.asset_gated):
        return time
    condition = describe_condition(timetable.asset_condition)
    if timetable.asset_gated:
        return spec.AssetGatedTimetable(condition, time, **words)
    batch = timetable.batch_asset_events
    if timetable.partitioned:
        mappers = _mappers(timetable, condition)
        return spec.PartitionedAssetTimetable(condition, time, batch, mappers, **words)
    return spec.AssetTriggeredTimetable(condition, time, batch, **words)


_BUILT_IN: dict[str, Callable[[Any], spec.Timetable]] = {
    "NullTimetable": lambda _: spec.NullTimetable(),
    "PartitionedAtRuntime": lambda _: spec.NullTimetable(
        summary="PartitionedAtRuntime",
        description="Never, partition key(s) set at runtime",
        partitioned_at_runtime=True,
    ),
    "OnceTimetable": lambda _: spec.OnceTimetable(
        summary="@once", description="Once, as soon as possible"
    ),
    "ContinuousTimetable": lambda _: spec.ContinuousTimetable(
        summary="@continuous", description="As frequently as possible, but only one run at a time."
    ),
    "CronTriggerTimetable": _cron_trigger,
    "MultipleCronTriggerTimetable": lambda it: _cron_trigger(*_setting(it, "timetables")),
    "CronDataIntervalTimetable": _cron_data_interval,
    "CronPartitionTimetable": _cron_partition,
    "DeltaTriggerTimetable": lambda it: spec.DeltaTriggerTimetable(
        _delta(it, "delta"), _delta(it, "interval"), **_delta_words(it)
    ),
    "DeltaDataIntervalTimetable": lambda it: spec.DeltaDataIntervalTimetable(
        _delta(it, "delta"), **_delta_words(it)
    ),
    "EventsTimetable": _events,
    "AssetTriggeredTimetable": _asset_triggered,
    "AssetOrTimeSchedule": lambda it: spec.AssetTriggeredTimetable(
        batch_events=it.batch_asset_events, **_with_time(it, "or")
    ),
    "AssetAndTimeSchedule": lambda it: spec.AssetGatedTimetable(**_with_time(it, "and")),
    "PartitionedAssetTimetable": _partitioned_asset,
}
