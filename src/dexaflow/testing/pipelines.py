"""Writes a CI file: lint, then integrity and unit tests, then integration tests, then a deploy."""

import json
import sysconfig
from enum import StrEnum
from importlib import metadata, resources
from pathlib import Path
from urllib.parse import urlsplit

from dexaflow.model.errors import ConflictError, UserError, os_errors_as
from dexaflow.workspace.installation import DEXAFLOW
from dexaflow.workspace.layout import existing, workspace_root
from dexaflow.workspace.problems import quoted, shown

SOURCE_VARIABLE = "DEXAFLOW_SOURCE"


class Service(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"


_FILES = {Service.GITHUB: ".github/workflows/dexaflow.yml", Service.GITLAB: ".gitlab-ci.yml"}
_FROM_SETTINGS = {
    Service.GITHUB: f"${{{{ vars.{SOURCE_VARIABLE} }}}}",
    Service.GITLAB: "",  # A variable of the project's settings wins over one in the file.
}


def write_pipeline(service: Service, near: Path, source: str | None, overwrite: bool) -> Path:
    """`source` is what pip installs Dexaflow from. Without it, a variable of the CI must say."""
    workspace = workspace_root(existing(near))
    upward = (workspace, *workspace.parents)
    repository = next((folder for folder in upward if (folder / ".git").exists()), workspace)
    values = {
        "@SOURCE@": _plain(source) if source else _FROM_SETTINGS[service],
        "@FOLDER@": _plain(workspace.relative_to(repository).as_posix()),
        "@PYTHON@": sysconfig.get_python_version(),
    }
    text = (resources.files(__package__) / "templates" / f"{service}.yml").read_text("utf-8")
    for name, value in values.items():
        text = text.replace(name, json.dumps(value, ensure_ascii=False)[1:-1])
    file = repository / _FILES[service]
    if file.exists() and not overwrite:
        raise ConflictError(f"{shown(file)} already exists. Add --force to replace it.")
    with os_errors_as(f"Cannot write {shown(file)}"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return file


def own_source() -> str | None:
    """Where this installation came from, if another machine could fetch the same."""
    origin = json.loads(metadata.distribution(DEXAFLOW).read_text("direct_url.json") or "{}")
    address = urlsplit(origin.get("url", ""))
    if not address.hostname:
        return None
    url = (
        address._replace(netloc=address.netloc.rpartition("@")[2]) if address.password else address
    )
    vcs = origin.get("vcs_info")
    return f"{vcs['vcs']}+{url.geturl()}@{vcs['commit_id']}" if vcs else url.geturl()


def _plain(text: str) -> str:
    if "$" in text or not text.isprintable():
        raise UserError(
            f'{quoted(text)} cannot go into a CI file, which would read its "$" or its control '
            "characters as its own."
        )
    return text
