"""Remembers the files that commands have written secrets to, wherever the user wanted them."""

import os
from pathlib import Path

from dexaflow.workspace.home import dexaflow_home, home_path

_FILE = "exports"


def keep_out_of_bundles(file: Path) -> None:
    if file.resolve() not in exported_files():
        with (dexaflow_home() / _FILE).open("ab") as known:
            known.write(os.fsencode(file.resolve()) + b"\0")


def exported_files() -> set[Path]:
    known = home_path() / _FILE
    names = known.read_bytes().split(b"\0") if known.exists() else []
    return {Path(os.fsdecode(name)) for name in names if name}
