"""The chain on Airflow and on Lite by turns, so that both meet the same state of the machine."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from statistics import median

import psutil

from benchmarks.contenders import CONTENDERS
from benchmarks.figures import Figure
from benchmarks.stages import everyday
from benchmarks.workloads import CHAIN, Engine, warm_up
from scripts.oracle.processes import process_tree

_ROUNDS = 11
_SAMPLES_A_ROUND = 5
_OURS = ("dexaflow", "reused")


def main() -> None:
    ratios: dict[str, list[float]] = {name: [] for name in _OURS}
    with ExitStack() as stack:
        airflow, *ours = (_started(name, stack) for name in ("airflow", *_OURS))
        for _ in range(_ROUNDS):
            theirs = CHAIN.seconds(airflow)
            with _suspended(airflow):
                for name, engine in zip(_OURS, ours, strict=True):
                    seconds = median(CHAIN.seconds(engine) for _ in range(_SAMPLES_A_ROUND))
                    ratios[name].append(theirs / seconds)
    for name, samples in ratios.items():
        print(f"{CONTENDERS[name].title}: {Figure(CHAIN.title, 'times faster', samples)}")


def _started(name: str, stack: ExitStack) -> Engine:
    system = CONTENDERS[name].system
    system.prepare()
    engine = stack.enter_context(everyday(system))
    warm_up(engine)
    return engine


@contextmanager
def _suspended(engine: Engine) -> Iterator[None]:
    """An idle Airflow takes a third of a core."""
    processes = [process for pid in engine.pids for process in process_tree(pid)]

    def send(number: int) -> None:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.send_signal(number)

    send(signal.SIGSTOP)
    try:
        yield
    finally:
        send(signal.SIGCONT)


if __name__ == "__main__":
    main()
