"""What cleaning removes."""

from msgspec import Struct, structs


class Cleaned(Struct, frozen=True):
    runs: int = 0
    tries: int = 0
    asset_events: int = 0
    audit_entries: int = 0
    bundles: int = 0

    def __add__(self, other: "Cleaned") -> "Cleaned":
        return Cleaned(*map(sum, zip(structs.astuple(self), structs.astuple(other), strict=True)))

    def __bool__(self) -> bool:
        return any(structs.astuple(self))

    def __str__(self) -> str:
        counts = structs.asdict(self).items()
        return ", ".join(f"{name.replace('_', ' ')}: {count:,}" for name, count in counts)
