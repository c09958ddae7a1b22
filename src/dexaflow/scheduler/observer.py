from collections.abc import Sequence

from dexaflow.model.changes import Changes
from dexaflow.model.protocol import LogChunk


class Observer:
    """Hears what a scheduler does, on its loop, so it must be quick. Override what you need."""

    def committed(self, changes: Sequence[Changes]) -> None:
        """The records are the engine's own, and go on changing: copy what you keep."""

    def logged(self, chunk: LogChunk) -> None:
        pass

    def failed(self, error: Exception) -> None:
        """A batch was not committed. The scheduler will load its state again and go on."""
