"""A run as it happens: its tasks' output, and a line that counts their states."""

from collections import Counter
from collections.abc import Iterable, Sequence
from uuid import UUID

from rich.console import Console, RenderableType
from rich.segment import Segment, Segments
from rich.spinner import Spinner
from rich.style import Style
from rich.table import Table
from rich.text import Text

from dexaflow.cli.terminal import STATE_STYLES, printable
from dexaflow.model.changes import Changes
from dexaflow.model.logs import LogLine, decode_lines, describe
from dexaflow.model.protocol import LogChunk
from dexaflow.model.run import Callback, TaskInstance
from dexaflow.model.states import TaskState
from dexaflow.scheduler import Observer

_UNREMARKABLE = {TaskState.NONE, TaskState.SCHEDULED, TaskState.QUEUED, TaskState.RUNNING}
_LEVEL_STYLES = {"warning": Style(color="yellow"), "error": Style(color="red")}
_NAME_STYLE = Style(dim=True)


class Progress(Observer):
    """Rich draws this from another thread, which reads nothing but `_summary`."""

    def __init__(self, console: Console, dag_id: str) -> None:
        self._console = console
        self._dag_id = dag_id
        self._names: dict[UUID, str] = {}
        self._states: dict[UUID, TaskState] = {}
        self._counts: Counter[TaskState] = Counter()
        self._warnings: set[str] = set()
        self._summary = Spinner("dots")

    def __rich__(self) -> RenderableType:
        return self._summary

    def committed(self, changes: Sequence[Changes]) -> None:
        lines: list[Segment] = []
        for record in (record for each in changes for record in each.saved):
            if isinstance(record, Callback):
                self._names[record.id] = f"{record.kind} callback"
            elif isinstance(record, TaskInstance) and self._note(record):
                reason = f": {record.state_reason}" if record.state_reason else ""
                style = Style.parse(STATE_STYLES.get(record.state, "none"))
                lines += self._line(record.id, f"{record.state}{reason}", style)
        self._print(lines)
        counts = (f"{count} {state}" for state, count in self._counts.items() if count)
        self._summary.text = Text(", ".join(counts).replace(" none", " waiting"))

    def logged(self, chunk: LogChunk) -> None:
        self._print(
            segment
            for line in decode_lines(chunk.data)
            if not line.is_chatter and self._is_news(line)
            for segment in self._line(chunk.log_id, describe(line), _LEVEL_STYLES.get(line.level))
        )

    def _is_news(self, line: LogLine) -> bool:
        """Python's and Airflow's warnings about a file would come again with each of its tasks."""
        if line.level != "warning" or not line.is_airflows:
            return True
        is_new = line.event not in self._warnings
        self._warnings.add(line.event)
        return is_new

    def _note(self, instance: TaskInstance) -> bool:
        """Whether it has reached a state that is worth a line."""
        prefix = "" if instance.dag_id == self._dag_id else f"{instance.dag_id}."
        self._names[instance.id] = prefix + instance_name(instance)
        before = self._states.pop(instance.id, None)
        if before:
            self._counts[before] -= 1
        if not instance.is_current:
            return False
        self._states[instance.id] = instance.state
        self._counts[instance.state] += 1
        return instance.state is not before and instance.state not in _UNREMARKABLE

    def _line(self, log_id: UUID, text: str, style: Style | None) -> Iterable[Segment]:
        name = Segment(printable(f"{self._names.get(log_id, self._dag_id)} | "), _NAME_STYLE)
        for line in printable(text).split("\n"):
            yield from (name, Segment(line, style), Segment.line())

    def _print(self, segments: Iterable[Segment]) -> None:
        # Segments skip Rich's layout, which would wrap long lines and cost more than the task.
        if ready := list(segments):
            self._console.print(Segments(ready), crop=False)


def instance_name(instance: TaskInstance) -> str:
    iteration = f"#{instance.iteration}" if instance.iteration else ""
    index = f"[{instance.rendered_map_index or instance.map_index}]"
    return instance.task_id + iteration + (index if instance.map_index >= 0 else "")


def task_table(instances: Iterable[TaskInstance]) -> Table:
    table = Table(box=None, pad_edge=False)
    table.add_column("Task", overflow="fold")
    table.add_column("State", no_wrap=True)
    table.add_column("Tries", justify="right")
    table.add_column("Time", justify="right", no_wrap=True)
    for instance in instances:
        table.add_row(
            Text(printable(instance_name(instance))),
            Text(instance.state, STATE_STYLES.get(instance.state, "")),
            str(instance.try_number),
            f"{instance.duration:.3f} s" if instance.duration else "",
        )
    return table
