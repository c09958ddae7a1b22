"""A real `dexaflow lite` in a process of its own, and a client that is logged in to it.

with running_lite(workspace, home) as lite:
    run = lite.trigger("my_dag")
    assert lite.finish(run) == "success"
"""

import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx2
import psutil

from tests.support.waiting import eventually

LOGIN = "admin@dexaflow.local"
PASSWORD = "a password for tests"
DEXAFLOW = (sys.executable, "-m", "dexaflow")


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(textwrap.dedent(text).lstrip("\n"))


class Lite:
    """It can be started again after it has ended, on the same state."""

    subcommand = "lite"
    trust = True
    """Or an SSL context, for a server behind TLS."""

    def __init__(self, root, home, *arguments, environ=None):
        self.root, self.home = Path(root), Path(home)
        self.environ = os.environ | {
            "DEXAFLOW_HOME": str(home),
            "DEXAFLOW_ADMIN_PASSWORD": PASSWORD,
            **(environ or {}),
        }
        self.password = PASSWORD
        self._arguments = arguments
        self.process = self.api = None

    def start(self):
        self.launch()
        self.wait_until_ready()
        return self

    def launch(self):
        self.home.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=self.home, prefix="output-", delete=False) as output:
            self._output = Path(output.name)
            self.process = subprocess.Popen(
                [*DEXAFLOW, self.subcommand, *map(str, self._arguments), "--port", "0"],
                cwd=self.root,
                env=self.environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def wait_until_ready(self):
        self.url = self.wait_for_output(r"is ready\n +open: +(\S+)\n")[1]
        shown = re.search(r"password: (\S+)", self.output)
        self.log_in(shown[1] if shown else self.password)

    def log_in(self, password):
        self.password = password
        if self.api:
            self.api.close()
        self.api = httpx2.Client(base_url=self.url, timeout=60, trust_env=False, verify=self.trust)
        answer = self.api.post("/auth/token", json={"username": LOGIN, "password": self.password})
        self.api.headers["Authorization"] = f"Bearer {_json(answer)['access_token']}"

    @property
    def output(self):
        return self._output.read_text()

    def wait_for_output(self, pattern):
        def found():
            has_ended = self.process.poll() is not None
            match = re.search(pattern, self.output)
            assert match or not has_ended, self.output
            return match

        return eventually(found, timeout=120)

    def command(self, *arguments):
        """Another `dexaflow` command, in the same folder and on the same state."""
        return subprocess.run(
            [*DEXAFLOW, *map(str, arguments)],
            cwd=self.root,
            env=self.environ,
            capture_output=True,
            text=True,
        )

    # Its processes

    def processes(self):
        """All that it has started, now or before a restart, whoever their parent is by now."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("DEXAFLOW_HOME") == str(self.home):
                    found.append(process)
        return [process for process in found if process.pid != os.getpid()]

    def stop(self):
        """Its exit code."""
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        """As a power cut would: no process gets to see another one die."""
        for number in (signal.SIGSTOP, signal.SIGKILL):
            reached = set()
            while left := set(self.processes()) - reached:
                reached |= left
                for process in left:
                    with suppress(psutil.NoSuchProcess):
                        process.send_signal(number)
        self.process.wait()
        eventually(lambda: not self.processes())

    # Its API

    def get(self, path, **query):
        return _json(self.api.get(f"/api/v2/{path}", params=query))

    def send(self, method, path, body=None):
        return _json(self.api.request(method, f"/api/v2/{path}", json=body))

    def dag_ids(self):
        return {dag["dag_id"] for dag in self.get("dags", limit=100)["dags"]}

    def import_errors(self):
        found = self.get("importErrors")["import_errors"]
        return {error["filename"]: error["stack_trace"] for error in found}

    def trigger(self, dag_id, **body):
        """The run's path, for `get` and `finish`."""
        run = self.send("POST", f"dags/{dag_id}/dagRuns", {"logical_date": None, **body})
        return f"dags/{dag_id}/dagRuns/{quote(run['dag_run_id'], safe='')}"

    def finish(self, run):
        """Its final state."""
        eventually(lambda: self.get(run)["state"] in ("success", "failed"))
        return self.get(run)["state"]

    def log(self, run, task_id, try_number=1):
        lines = self.get(f"{run}/taskInstances/{task_id}/logs/{try_number}")["content"]
        return "\n".join(line["event"] for line in lines)


@contextmanager
def running_lite(root, home, *arguments, environ=None):
    lite = Lite(root, home, *arguments, environ=environ)
    try:
        yield lite.start()
    finally:
        if lite.api:
            lite.api.close()
        lite.kill()
        print(lite.output)


def _json(response):
    assert response.is_success, f"{response.request.url}: {response.status_code} {response.text}"
    return response.json() if response.content else None
