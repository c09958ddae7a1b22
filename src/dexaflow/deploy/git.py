"""What git knows of a workspace. All of it is optional, but for `changed_since`."""

import os
import subprocess
from functools import cached_property
from pathlib import Path

from dexaflow.model.errors import UserError
from dexaflow.workspace.problems import quoted


class Repository:
    def __init__(self, folder: Path, top: Path) -> None:
        self._folder = folder
        self._top = top

    @classmethod
    def around(cls, folder: Path) -> "Repository | None":
        """One that ignores the whole folder, as one for a home's dotfiles may, does not count."""
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top is None:
            return None
        found = cls(folder, Path(top.removesuffix("\n")))
        return None if found.ignored.intersection([folder, *folder.parents]) else found

    @cached_property
    def ignored(self) -> set[Path]:
        """Files, and folders in place of what they hold."""
        which = ("--others", "--ignored", "--exclude-standard", "--directory")
        return self._paths("ls-files", "-z", "--full-name", *which)

    @cached_property
    def head(self) -> str:
        """Empty before the first commit."""
        return (_git(self._folder, "rev-parse", "--verify", "HEAD") or "").strip()

    @cached_property
    def uncommitted(self) -> set[Path]:
        return self._differing_from(self.head)

    def changed_since(self, ref: str) -> set[Path]:
        """Since this line of work parted from `ref`, committed or not."""
        base = _git(self._folder, "merge-base", "--end-of-options", ref, "HEAD")
        if base is None:
            raise UserError(
                f"Git finds no commit that {quoted(ref)} and HEAD share. Name a branch, a tag or a "
                "commit. In a shallow clone, fetch it first."
            )
        return self._differing_from(base.strip())

    def _differing_from(self, commit: str) -> set[Path]:
        tracked = self._paths("diff", "-z", "--name-only", "--no-renames", "--no-relative", commit)
        new = self._paths("ls-files", "-z", "--full-name", "--others", "--exclude-standard")
        return tracked | new

    def _paths(self, *arguments: str) -> set[Path]:
        listed = _git(self._folder, *arguments)
        if listed is None:
            raise UserError(f"`git {arguments[0]}` fails in {self._folder}. See `git status`.")
        return {self._top / name for name in listed.split("\0") if name}


def _git(folder: Path, *arguments: str) -> str | None:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        return None
    return None if done.returncode else os.fsdecode(done.stdout)
