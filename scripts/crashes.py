"""Kills Lite, or one part of it, in mid-run, again and again, and checks that nothing was lost.

    python -m scripts.crashes 200 --victim everything

Every try writes to a ledger when it begins and ends. The ledger, and not the store, is the witness.
"""

import argparse
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from enum import StrEnum
from pathlib import Path
from threading import Event
from urllib.parse import unquote

import httpx2
import psutil

from tests.support.lite import running_lite, write_files
from tests.support.waiting import eventually

WIDTH = 6
MOST_RUNS = 6
DAG = f"""
    import json, os, random, subprocess, time
    from contextlib import contextmanager
    from pathlib import Path

    from airflow.sdk import DAG, get_current_context, task

    FOLDER = Path(os.environ["LEDGER_FOLDER"])

    @contextmanager
    def recorded(*children):
        ti = get_current_context()["ti"]
        def note(event):
            entry = dict(event=event, run=ti.run_id, task=ti.task_id, index=ti.map_index,
                         number=ti.try_number, pids=[os.getpid(), *children], at=time.time())
            with (FOLDER / "ledger").open("a") as ledger:
                ledger.write(json.dumps(entry) + "\\n")
            print("ledger:", event)
        note("began")
        yield
        note("ended")

    with DAG("ledger", default_args=dict(retries=5, retry_delay=0)):
        @task
        def numbers():
            with recorded():
                return list(range({WIDTH}))

        @task
        def square(number):
            with recorded():
                time.sleep(random.uniform(0, 0.1))
                return number * number

        @task
        def total(squares):
            with recorded():
                return sum(squares)

        @task
        def hold():
            child = subprocess.Popen(["sleep", "600"])
            with recorded(child.pid):
                while not (FOLDER / "gate").exists():
                    time.sleep(0.05)
            child.kill()
            child.wait()

        total(square.expand(number=numbers()))
        hold()
"""


class Victim(StrEnum):
    EVERYTHING = "everything"
    CONTROL_PLANE = "control-plane"
    AGENT = "agent"
    TEMPLATES = "templates"


class Crashes:
    def __init__(self, lite, folder, seed):
        self._lite = lite
        self._ledger = folder / "ledger"
        self._gate = folder / "gate"
        self._random = random.Random(seed)

    def survive(self, victim):
        """One crash. Returns the seconds from the restart, or the kill, until work went on."""
        self._gate.unlink(missing_ok=True)
        self._ledger.write_text("")
        runs = [self._lite.trigger("ledger")]
        eventually(lambda: any(entry["task"] == "hold" for entry in self._entries()))
        with self._triggering_more(runs):
            time.sleep(self._random.uniform(0, 0.5))
            self._kill(victim)
        self._gate.touch()
        since = time.time()
        if victim in (Victim.EVERYTHING, Victim.CONTROL_PLANE):
            self._lite.start()
        runs.append(self._lite.trigger("ledger"))
        assert [self._lite.finish(run) for run in runs] == ["success"] * len(runs)
        # A run may have been made whose answer was lost.
        eventually(lambda: not self._unfinished_runs())
        self._check_ledger(victim)
        for run in runs:
            self._check_results(run)
        began = (entry["at"] for entry in self._entries() if entry["event"] == "began")
        return min(at for at in began if at > since) - since

    @contextmanager
    def _triggering_more(self, accepted):
        done = Event()

        def trigger():
            with suppress(httpx2.TransportError):
                while len(accepted) < MOST_RUNS and not done.wait(0.08):
                    accepted.append(self._lite.trigger("ledger"))

        with ThreadPoolExecutor(1) as thread:
            triggering = thread.submit(trigger)
            yield
            done.set()
            triggering.result()

    def _kill(self, victim):
        match victim:
            case Victim.EVERYTHING:
                self._lite.kill()
            case Victim.CONTROL_PLANE:
                self._lite.process.kill()
                self._lite.process.wait()
            case Victim.AGENT:
                self._agent().kill()
            case Victim.TEMPLATES:
                templates = self._templates()
                assert templates
                for process in self._random.sample(
                    templates, self._random.randint(1, len(templates))
                ):
                    with suppress(psutil.NoSuchProcess):
                        process.kill()

    def _agent(self):
        (address,) = self._lite.home.glob("workspaces/*/agent.json")
        return psutil.Process(json.loads(address.read_text())["pid"])

    def _templates(self):
        """Those of the agent's descendants that have forked a Python, and run no task."""
        parents = set()
        agent = self._agent()
        for process in agent.children(recursive=True):
            with suppress(psutil.Error):
                if process.exe() == agent.exe() and process.ppid() != agent.pid:
                    parents.add(process.parent())
        tasks = {pid for entry in self._entries() for pid in entry["pids"]}
        return [parent for parent in parents if parent and parent.pid not in tasks]

    def _entries(self):
        return [json.loads(line) for line in self._ledger.read_text().split("\n")[:-1]]

    def _unfinished_runs(self):
        return self._lite.get("dags/ledger/dagRuns", state=["queued", "running"])["dag_runs"]

    def _check_ledger(self, victim):
        entries = self._entries()
        began = Counter((*_instance(e), e["number"]) for e in entries if e["event"] == "began")
        assert set(began.values()) == {1}, f"a try ran twice: {began.most_common(1)}"
        latest = {}
        for entry in entries:
            assert entry["number"] >= latest.get(_instance(entry), 0), f"an orphan went on: {entry}"
            latest[_instance(entry)] = entry["number"]
        if victim is Victim.CONTROL_PLANE:
            assert set(latest.values()) == {1}, "a task was lost, though its agent lived"
        pids = {pid for entry in entries for pid in entry["pids"]}
        eventually(lambda: pids.isdisjoint(each.pid for each in self._lite.processes()), timeout=10)

    def _check_results(self, run):
        """What the store calls a success did end, and its result and log are whole."""
        run_id = unquote(run.rpartition("/")[2])
        ended = {(*_instance(e), e["number"]) for e in self._entries() if e["event"] == "ended"}
        instances = self._lite.get(f"{run}/taskInstances")["task_instances"]
        assert len(instances) == WIDTH + 3
        for each in instances:
            assert (run_id, each["task_id"], each["map_index"], each["try_number"]) in ended, each
        result = self._lite.get(f"{run}/taskInstances/total/xcomEntries/return_value")
        assert int(result["value"]) == sum(number * number for number in range(WIDTH))
        hold = next(each for each in instances if each["task_id"] == "hold")
        eventually(lambda: "ledger: ended" in self._lite.log(run, "hold", hold["try_number"]), 10)
        assert self._lite.log(run, "hold", hold["try_number"]).count("ledger:") == 2


def _instance(entry):
    return entry["run"], entry["task"], entry["index"]


@contextmanager
def crashes(folder, seed=None):
    write_files(folder / "workspace", {"ledger.py": DAG})
    environ = {"LEDGER_FOLDER": str(folder)}
    with running_lite(folder / "workspace", folder / "home", environ=environ) as lite:
        yield Crashes(lite, folder, seed)
        assert lite.stop() == 0
        assert not lite.processes()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("count", type=int, help="crashes for each victim")
    parser.add_argument("--victim", type=Victim, choices=Victim, action="append")
    parser.add_argument("--seed", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, crashes(Path(folder), arguments.seed) as rig:
        for victim in arguments.victim or Victim:
            seconds = []
            for number in range(1, arguments.count + 1):
                seconds.append(rig.survive(victim))
                print(f"{victim} {number}: {seconds[-1]:.2f} s", file=sys.stderr)
            print(
                f"{victim}: nothing lost in {len(seconds)} crashes. Work went on after "
                f"{statistics.median(seconds):.2f} s (median), and {max(seconds):.2f} s at worst.",
                flush=True,
            )


if __name__ == "__main__":
    main()
