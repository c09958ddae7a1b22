"""How a server is told to use Kubernetes."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from dexaflow.model.errors import UserError

_Count = Annotated[int, Meta(ge=1)]
_Seconds = Annotated[float, Meta(gt=0)]


class Options(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """The chart writes these from its `workers` values."""

    name: str
    """Tells this server's pods from others in the namespace."""
    agent_url: str
    slots: _Count
    min_pods: _Count
    max_pods: _Count
    idle_seconds: _Seconds
    start_seconds: _Seconds
    pod_template: dict[str, Any]

    def __post_init__(self) -> None:
        if self.min_pods > self.max_pods:
            raise ValueError("minPods is more than maxPods")


def read_options(file: Path) -> Options:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Options)
    except (OSError, msgspec.DecodeError) as error:
        raise UserError(f"The options for Kubernetes in {file} are wrong: {error}") from None
