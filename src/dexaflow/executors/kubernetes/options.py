"""How a server is told to use Kubernetes."""

from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from dexaflow.model.errors import UserError
from dexaflow.model.pod_templates import Json, Workers, check_template

_Count = Annotated[int, Meta(ge=1)]
_Seconds = Annotated[float, Meta(gt=0)]


class Withheld(Struct, frozen=True, kw_only=True, rename="camel"):
    """The server's own, which no project may ask for: they lead to the database and to all logs."""

    secret: str
    service_account: str
    claim: str


class Options(Struct, frozen=True, kw_only=True, rename="camel", forbid_unknown_fields=True):
    """The chart writes these from its `workers` values."""

    name: str
    """Tells this server's pods from others in the namespace."""
    image: str
    """The server's, from which pods take the runtime."""
    agent_url: str
    withheld: Withheld
    slots: _Count
    min_idle_workers: _Count
    max_workers: _Count
    idle_seconds: _Seconds
    start_seconds: _Seconds
    pod_template: Json

    def __post_init__(self) -> None:
        if self.min_idle_workers > self.max_workers:
            raise ValueError("minIdleWorkers is more than maxWorkers")
        check_template(self.pod_template)

    def slots_for(self, workers: Workers) -> int:
        return workers.slots or self.slots

    def pool_sizes_for(self, workers: Workers) -> tuple[int, int]:
        """The least and the most. What a project gives beats what it leaves to the chart."""
        least = workers.min_idle_workers or self.min_idle_workers
        most = workers.max_workers or max(least, self.max_workers)
        return min(least, most), most


def read_options(file: Path) -> Options:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Options)
    except (OSError, msgspec.DecodeError, UserError) as error:
        raise UserError(f"The options for Kubernetes in {file} are wrong: {error}") from None
