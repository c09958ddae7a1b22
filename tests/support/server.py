"""Real `dexaflow server` replicas, and someone who deploys to them with the real commands.

with cluster(folder, database_url) as replicas:
    server = replicas.start()
    author = Author(folder, dev=server)
    author.write({"dags/etl/dag.py": ...})
    author.ok("deploy", "etl")
"""

import json
import os
import subprocess
from contextlib import contextmanager

from tests.support.lite import DEXAFLOW, Lite, write_files

SECRET_KEY = "the key of a server in a test, long enough"


class Replica(Lite):
    subcommand = "server"

    @property
    def token(self):
        return self.api.headers["Authorization"].removeprefix("Bearer ")

    def health(self):
        return self.get("admin/health")

    def kill(self):
        """By its handle first, since it hides its environment from all but root."""
        self.process.kill()
        super().kill()


class Cluster:
    """Each replica has a home of its own, as on a machine of its own."""

    def __init__(self, folder, database_url, environ):
        self.folder = folder
        self.replicas = []
        self.environ = {
            "DEXAFLOW_DATABASE_URL": database_url,
            "DEXAFLOW_SECRET_KEY": SECRET_KEY,
            "DEXAFLOW_STORAGE_URL": str(folder / "storage"),
            **environ,
        }
        folder.mkdir(parents=True, exist_ok=True)
        migrated = self._new().command("db", "migrate")
        assert migrated.returncode == 0, migrated.stderr

    def start(self):
        self.replicas.append(replica := self._new())
        return replica.start()

    def _new(self):
        return Replica(
            self.folder, self.folder / f"home-{len(self.replicas)}", environ=self.environ
        )


@contextmanager
def cluster(folder, database_url, **environ):
    replicas = Cluster(folder, database_url, environ)
    try:
        yield replicas
    finally:
        for replica in replicas.replicas:
            if replica.api:
                replica.api.close()
            replica.kill()
            print(replica.output)


class Author:
    """A workspace with these targets, the first its default, and their admin's tokens."""

    def __init__(self, folder, **targets):
        self.root = folder / "workspace"
        self.environ = os.environ | {"DEXAFLOW_HOME": str(folder / "author")}
        self.environ |= {f"DEXAFLOW_TOKEN_{name.upper()}": it.token for name, it in targets.items()}
        urls = {name: {"url": replica.url} for name, replica in targets.items()}
        config = {"default_target": next(iter(targets), None), "targets": urls}
        self.write({"dexaflow.workspace.yaml": json.dumps(config)})

    def write(self, files):
        write_files(self.root, files)

    def run(self, *arguments, input="", cwd=None, **environ):
        done = subprocess.run(
            [*DEXAFLOW, *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.environ | environ,
            input=input,
            capture_output=True,
            text=True,
        )
        assert "dexaflow/cli" not in done.stderr, done.stderr
        return done

    def ok(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def json(self, *arguments, **options):
        return json.loads(self.ok(*arguments, "--output", "json", **options))

    def refused(self, *arguments, **options):
        done = self.run(*arguments, **options)
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def git(self, *arguments):
        identity = ("-c", "user.name=Test", "-c", "user.email=test@example.com")
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.root, text=True).strip()

    def commit(self):
        self.git("init", "-q")
        self.git("add", "-A")
        self.git("commit", "-qm", "Change")
        return self.git("rev-parse", "HEAD")
