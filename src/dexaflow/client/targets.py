"""Names for servers.

A declared workspace keeps them in its dexaflow.workspace.yaml, for the whole team. Anywhere else,
such as in a plain Airflow repo, they go in a file of the same form under DEXAFLOW_HOME.
"""

import re
from pathlib import Path

from msgspec import Struct

from dexaflow.client.urls import server_url
from dexaflow.model.disk import replacing
from dexaflow.model.errors import ConflictError, NotFoundError, UserError, os_errors_as
from dexaflow.workspace import layout
from dexaflow.workspace.config import WORKSPACE_FILE, WorkspaceConfig
from dexaflow.workspace.config import Target as TargetConfig
from dexaflow.workspace.home import dexaflow_home
from dexaflow.workspace.problems import InvalidFilesError, quoted, read_text, shown, suggestion
from dexaflow.workspace.typed_yaml import check_yaml
from dexaflow.workspace.yaml_edit import with_entry

_HOW_TO_ADD = "Add one with `dexaflow target add NAME URL`."


class Target(Struct, frozen=True):
    name: str
    url: str


class Targets:
    """Those that count in one folder."""

    def __init__(self, folder: Path) -> None:
        declared = layout.workspace_root(folder) / WORKSPACE_FILE
        self.file = declared if declared.is_file() else dexaflow_home() / "targets.yaml"
        self.config = WorkspaceConfig()
        if self.file.is_file():
            document, problems = check_yaml(self.file, WorkspaceConfig)
            if problems:
                raise InvalidFilesError(*problems)
            self.config = document.value

    def find(self, name: str | None) -> Target:
        """A URL stands for itself, and no name for the default."""
        if name and "://" in name:
            return Target(server_url(name), server_url(name))
        if not (name := name or self.config.default_target):
            choose = "Name one with --target, or choose one with `dexaflow target use NAME`."
            raise UserError(
                f"There is no default target. {choose if self.config.targets else _HOW_TO_ADD}"
            )
        self._require(name)
        return Target(name, server_url(self.config.targets[name].url))

    def settings_of(self, name: str | None) -> TargetConfig | None:
        """What the file says of a target, which may be named by its URL."""
        if not (name or self.config.default_target):
            return None
        found, targets = self.find(name), self.config.targets
        same = (it for it in targets.values() if it.url.rstrip("/") == found.url)
        return targets.get(found.name) or next(same, None)

    def add(self, name: str, url: str) -> Target:
        """The first becomes the default."""
        if not re.fullmatch(r"\w[\w.-]{0,62}", name):
            raise UserError(f"{quoted(name)} is no name. Use letters, digits, dashes and dots.")
        target = Target(name, server_url(url))
        if known := self.config.targets.get(name):
            if known.url.rstrip("/") == target.url:
                return target
            raise ConflictError(
                f"There already is a target {quoted(name)}, at {known.url}. "
                f"Remove it first, with `dexaflow target remove {name}`."
            )
        self._set(["targets", name], {"url": target.url})
        if not self.config.targets:
            self._set(["default_target"], name)
        return target

    def use(self, name: str) -> None:
        self._require(name)
        self._set(["default_target"], name)

    def remove(self, name: str) -> None:
        """No other takes its place as the default, lest a deploy go to production unasked."""
        self._require(name)
        if self.config.default_target == name:
            self._set(["default_target"], None)
        self._set(["targets", name], None)

    def _require(self, name: str) -> None:
        if name not in self.config.targets:
            fix = suggestion(name, self.config.targets) if self.config.targets else _HOW_TO_ADD
            raise NotFoundError(f"There is no target {quoted(name)}. {fix}")

    def _set(self, keys: list[str], value: object) -> None:
        text = read_text(self.file) if self.file.exists() else ""
        with os_errors_as(f"Cannot write {shown(self.file)}"), replacing(self.file) as draft:
            draft.write_text(with_entry(text, keys, value), encoding="utf-8")
