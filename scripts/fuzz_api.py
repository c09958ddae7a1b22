"""Sets schemathesis on a throw-away Lite: `python -m scripts.fuzz_api [EXAMPLES]`.

It fails on a 5xx, and on an answer that Airflow's OpenAPI files do not allow.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from uv import find_uv_bin

from tests.operating.compared.scenario import DAGS
from tests.support.contract import FILES
from tests.support.lite import running_lite

PACKAGE = "schemathesis==4.32.5"
# A connection test would call whatever host was made up, a logout would end the token, and a wait
# for a paused Dag's run never ends.
LEFT_OUT = r"/connections/(test|enqueue-test)$|/auth/logout$|/wait$"
# Made-up names would get little but 404.
CONFIG = """
[parameters]
"path.dag_id" = "orders"
"path.dag_run_id" = "first"
"path.run_id" = "first"
"path.task_id" = "extract"
"path.group_id" = "publish"
"path.asset_id" = 1
"""


def main(examples: str = "25") -> int:
    with tempfile.TemporaryDirectory() as scratch:
        root = shutil.copytree(DAGS, Path(scratch, "repo", "dags")).parent
        Path(scratch, "schemathesis.toml").write_text(CONFIG)
        with running_lite(root, Path(scratch, "home")) as lite:
            lite.finish(lite.trigger("orders", dag_run_id="first"))
            run = [find_uv_bin(), "tool", "run", "--from", PACKAGE, "schemathesis", "run"]
            options = [
                *("--url", lite.url, "--max-examples", examples, "--phases", "fuzzing"),
                *("--header", f"Authorization: {lite.api.headers['Authorization']}"),
                *("--checks", "not_a_server_error,response_schema_conformance"),
                *("--exclude-path-regex", LEFT_OUT, "--continue-on-failure", "--no-shrink"),
            ]
            # Deleting comes last, so that the rest finds something to work on.
            ui, public = (_mended(file, Path(scratch)) for file in FILES)
            rounds = (
                (ui, "--exclude-method"),
                (public, "--exclude-method"),
                (public, "--include-method"),
            )
            environ = os.environ | {"NO_PROXY": "127.0.0.1"}
            codes = [
                subprocess.call([*run, file, *options, choice, "DELETE"], cwd=scratch, env=environ)
                for file, choice in rounds
            ]
    return max(codes)


def _mended(file: Path, folder: Path) -> Path:
    """Any task instance is also a `NewTaskResponse`, so Airflow's own answers fail this `oneOf`."""
    choice = r"oneOf(?=:\s+- \$ref: '#/components/schemas/TaskInstanceResponse')"
    (folder / file.name).write_text(re.sub(choice, "anyOf", file.read_text()))
    return folder / file.name


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
