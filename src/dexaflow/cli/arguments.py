"""Values that several commands take."""

import json
from datetime import UTC, datetime
from typing import Annotated, Any, NoReturn
from zoneinfo import ZoneInfo

import typer

from dexaflow.model.errors import UserError

DagId = Annotated[str, typer.Argument(metavar="DAG")]
SomeDagId = Annotated[str | None, typer.Argument(metavar="[DAG]")]
OnlyFailed = Annotated[bool, typer.Option("--only-failed", help="Keep what worked.")]
LatestVersion = Annotated[
    bool | None, typer.Option("--latest-version/--same-version", show_default="as the Dag says")
]

_CONF_EXAMPLE = """such as --conf '{"region": "north"}'"""


def parse_conf(text: str | None) -> dict[str, Any]:
    try:
        conf = json.loads(text or "{}", parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise UserError(f"--conf is not JSON: {error}. Give an object, {_CONF_EXAMPLE}.") from None
    if not isinstance(conf, dict):
        raise UserError(f"--conf must be a JSON object, {_CONF_EXAMPLE}.")
    return conf


def parse_moment(option: str, text: str, zone: str) -> datetime:
    """A time with no offset is taken to be in `zone`."""
    if text == "now":
        return datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise UserError(
            f"{option} {text!r} is not an ISO 8601 date. "
            "Write it like 2026-03-01 or 2026-03-01T06:30:00+01:00."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(zone))


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON number")
