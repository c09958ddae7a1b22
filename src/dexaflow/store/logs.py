"""The logs of tries and callbacks. A log is a series of segments, one for each execution."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from uuid import UUID

from dexaflow.model.protocol import LogChunk


class Logs:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, chunk: LogChunk) -> None:
        """Writing a chunk again changes nothing."""
        folder = self._folder_of(chunk.log_id)
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(
            folder / f"{chunk.execution_id}.ndjson", os.O_WRONLY | os.O_CREAT, 0o600
        )
        with open(descriptor, "wb") as segment:  # noqa: PTH123
            segment.seek(chunk.offset)
            segment.write(chunk.data)

    def lines(self, log_id: UUID) -> Iterator[bytes]:
        # Execution ids sort by age.
        for path in sorted(self._folder_of(log_id).glob("*.ndjson")):
            with path.open("rb") as segment:
                yield from segment

    def delete(self, log_id: UUID) -> None:
        shutil.rmtree(self._folder_of(log_id), ignore_errors=True)

    def _folder_of(self, log_id: UUID) -> Path:
        # An id starts with its time, so this gives a folder for about every five hours.
        return self._folder / log_id.hex[:6] / log_id.hex
