"""Someone who does what a page says, by the rules in docs/contributing.md."""

import json
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.ports import free_port
from tests.support.waiting import eventually

_STAYS_RUNNING = re.compile(r"(uv run )?dexaflow (server|lite(?! (backup|restore|reset-password)))")
_DEFAULT_PORTS = {"lite": 8088, "server": 8080}
_SAVE_SHELL = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


class Reader:
    """`replacements` turns what a page says into what is true here, such as a server's address."""

    def __init__(self, folder, environ, scratch, replacements):
        self._environ = environ | {"PWD": str(folder)}
        self._scratch = scratch
        self._replacements = dict(replacements)
        self._server = None
        self._output = ""

    def follow(self, page):
        for block in (block for block in page.blocks if block.is_run):
            print(f"At {block.place}")
            if block.file:
                file = Path(self._environ["PWD"], block.file)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(block.text)
            elif block.commands:
                self._output = "".join(map(self.type, block.commands))
            elif block.language == "text" and block.follows_commands:
                self._expect(block.text)

    def type(self, line):
        """Gives its output."""
        line = self._here(line)
        print(f"$ {line}")
        if line.startswith("#") and "Ctrl-C" in line:
            self.stop_server()
        if not line or line.startswith("#"):
            return ""
        if found := _STAYS_RUNNING.match(line):
            return self._start_server(line.partition(" #")[0], found[2])
        return self._run(line)

    def stop_server(self):
        if server := self._server:
            self._server = None
            server.send_signal(signal.SIGINT)
            assert server.wait(120) == 0

    def _run(self, line):
        """Each line has a shell of its own, which hands its variables and folder to the next."""
        saved = self._scratch / "shell.json"
        script = f'{line}\nstatus=$?; "$1" -I -S -c "$2" "$3"; exit $status'
        done = subprocess.run(
            ["bash", "-a", "-o", "pipefail", "-c", script, "", sys.executable, _SAVE_SHELL, saved],
            cwd=self._environ["PWD"],
            env=self._environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        stated = re.search(r"# .*exits (\d+)", line)
        assert done.returncode == (int(stated[1]) if stated else 0), f"{line}\n{done.stdout}"
        self._environ = json.loads(saved.read_text())
        return done.stdout

    def _start_server(self, command, kind):
        self.stop_server()
        port, log = free_port(), self._scratch / "server.log"
        self._replacements[f"127.0.0.1:{_DEFAULT_PORTS[kind]}"] = f"127.0.0.1:{port}"
        with log.open("w") as output:
            self._server = subprocess.Popen(
                ["bash", "-c", f"exec {command} --port {port}"],
                cwd=self._environ["PWD"],
                env=self._environ,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        eventually(lambda: "is ready" in log.read_text() or self._server.poll() is not None, 240)
        assert self._server.poll() is None, log.read_text()
        if shown := re.search(r"password: (\S+)", log.read_text()):
            self._environ["PASSWORD"] = shown[1]
        return log.read_text()

    def _expect(self, text):
        """The lines come in this order, however they are spaced and whatever lies between."""
        printed = (" ".join(line.split()) for line in self._output.splitlines())
        for line in filter(str.strip, self._here(text).splitlines()):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
            assert any(re.fullmatch(pattern, it) for it in printed), f"{line}\n\n{self._output}"

    def _here(self, text):
        for written, real in self._replacements.items():
            text = text.replace(written, real)
        return text
