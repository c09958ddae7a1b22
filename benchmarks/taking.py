"""Takes measures and saves each at once, so that a failure costs only its own figures."""

import signal
import sys
import time
import traceback
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NoReturn

from benchmarks.contenders import CONTENDERS
from benchmarks.measures import LONG_SECONDS, MEASURES, Measure
from benchmarks.results import Results, Taken
from benchmarks.sizes import SMALL
from benchmarks.stages import alone

_PATIENCE = 4
_SLACK_SECONDS = 900 if SMALL else 120  # A trial need not have the machine to itself.


def chosen(system: str, names: Collection[str]) -> list[Measure]:
    """With no names, all that are not long."""
    return [
        measure
        for measure in MEASURES
        if system in measure.seconds
        and (measure.name in names if names else measure.seconds[system] <= LONG_SECONDS)
    ]


def estimate(system: str, measures: Sequence[Measure]) -> int:
    starts = len({measure.stage for measure in measures} - {alone})
    return starts * CONTENDERS[system].start_seconds + sum(m.seconds[system] for m in measures)


@dataclass
class Session:
    results: Results
    path: Path
    repeats: int | None
    failures: list[str] = field(default_factory=list)

    def take(self, system: str, measures: Sequence[Measure]) -> None:
        for _, sharing_a_stage in groupby(measures, key=lambda measure: measure.stage):
            waiting = deque(sharing_a_stage)
            # After a failure the stage is set up again, since runs may be left going on it.
            while waiting:
                self._take_until_failure(system, waiting)

    def _take_until_failure(self, system: str, waiting: deque[Measure]) -> None:
        contender, current = CONTENDERS[system], list(waiting)
        try:
            with ExitStack() as stack:
                with _limited(contender.start_seconds):
                    subject = stack.enter_context(waiting[0].stage(contender.system))
                while waiting:
                    current = [waiting.popleft()]
                    self._take(system, current[0], subject)
        except Exception:
            traceback.print_exc()
            self.failures += (f"{measure.name} on {system}" for measure in current)
            if waiting and waiting[0] in current:  # the stage itself has failed
                waiting.clear()

    def _take(self, system: str, measure: Measure, subject: object) -> None:
        taken, start = Taken([], 0, failed=True), time.monotonic()
        usual = CONTENDERS[system].repeats
        repeats = self.repeats or usual
        try:
            with _limited(measure.seconds[system] * max(1, repeats / usual)):
                for figure in measure.take(subject, repeats):
                    print(f"{system}: {figure.title}: {figure}", file=sys.stderr)
                    taken.figures.append(figure)
            taken.failed = False
        finally:
            taken.seconds = round(time.monotonic() - start, 1)
            if not (taken.failed and self.results.has(system, measure.name)):
                self.results.taken.setdefault(system, {})[measure.name] = taken
                self.results.write(self.path)


class _OverdueError(Exception):
    pass


@contextmanager
def _limited(estimate: float) -> Iterator[None]:
    """A system that hangs must not hold up the others."""
    limit = round(_PATIENCE * estimate + _SLACK_SECONDS)

    def give_up(*_: object) -> NoReturn:
        raise _OverdueError(f"This should take about {estimate:.0f} s, and has taken {limit} s.")

    previous = signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limit)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, previous)
