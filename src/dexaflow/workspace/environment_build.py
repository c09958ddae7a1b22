"""Builds one environment: our packages linked in, then the project's installed over them by uv.

uv keeps an installed package that fits and replaces one that does not. So a project gets the
versions that Dexaflow runs with, except where it asks for others.
"""

import asyncio
import os
import re
import shutil
import signal
import socket
import sys
import sysconfig
from collections import deque
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from uv import find_uv_bin

from dexaflow.model.errors import UserError
from dexaflow.model.image import Platform
from dexaflow.workspace import installation
from dexaflow.workspace.fingerprint import package_fingerprint
from dexaflow.workspace.install_plan import InstallPlan

_INDEX_VARIABLES = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_CHOICE_VARIABLES = (
    "UV_FIND_LINKS",
    "UV_INDEX_STRATEGY",
    "UV_RESOLUTION",
    "UV_PRERELEASE",
    "UV_EXCLUDE_NEWER",
    "UV_TORCH_BACKEND",
)
# uv does not read pip's variables, but Airflow repos set these.
_FROM_PIP = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
}
# These would turn uv to some other environment than the one that we name.
_MISLEADING = ("UV_PYTHON", "UV_SYSTEM_PYTHON", "VIRTUAL_ENV", "PYTHONPATH", "PYTHONHOME")
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")
_LINES_OF_CAUSE = 40


class Recipe(Struct, frozen=True):
    python_version: str | None  # None for the Python that is running
    plan: InstallPlan
    environ: Mapping[str, str]
    platform: Platform | None = None  # for an image, if it is not this machine's

    def facts(self) -> str:
        """All that decides what the environment holds."""
        plan, environ = self.plan, self._uv_environ()
        lines = repr([sorted(set(plan.packages)), sorted(set(plan.constraints)), plan.options])
        return repr(
            [
                installation.identity(),
                self.python_version,
                self.platform,
                re.sub(r"\$\{(\w+)\}", lambda match: environ.get(match[1], ""), lines),
                plan.flags,
                [environ.get(name) for name in _INDEX_VARIABLES + _CHOICE_VARIABLES],
                sorted(package_fingerprint(p.path, p.editable) for p in plan.local_packages),
            ]
        )

    async def build(self, folder: Path, lock: int, on_progress: Callable[[str], None]) -> None:
        """Leaves nothing behind if it fails. `lock` is held for as long as any uv of ours lives."""
        uv = _Uv(folder, self._uv_environ(), lock, on_progress, self.platform)
        try:
            await self._make_empty(uv)
            on_progress("Adding Dexaflow and Airflow")
            if missing := await _finished(asyncio.to_thread(self._link_ours, folder)):
                await uv.install(
                    "--no-deps", *self.plan.flags, requirements=self.plan.options + missing
                )
            await self._install_project(uv)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    async def _make_empty(self, uv: "_Uv") -> None:
        version = self.python_version
        try:
            await uv.run("venv", "--no-project", "-p", version or sys.executable, uv.folder)
        except UserError as error:
            if not version:
                raise
            cause = str(error).rpartition("\n")[2].strip().removeprefix("error: ").rstrip(".")
            raise UserError(
                f"uv could not get Python {version} on {socket.gethostname()} ({cause}). "
                "Install it there, or change python_version in dexaflow.yaml."
            ) from None

    def _link_ours(self, folder: Path) -> list[str]:
        """Returns a requirement for each that does not fit this Python or this platform."""
        site_packages = next(folder.glob("lib/*/site-packages"))
        version = site_packages.parent.name.removeprefix("python")
        same_python = version == sysconfig.get_python_version()
        missing = []
        for distribution in installation.distributions(None if same_python else version):
            fits = same_python or installation.fits(distribution, version)
            if fits and (not self.platform or installation.is_portable(distribution)):
                installation.link_into(distribution, site_packages, same_python)
            else:
                missing.append(installation.stand_in(distribution))
        return missing

    async def _install_project(self, uv: "_Uv") -> None:
        """First by itself, since uv asks the index about each package that it has to consider.

        That mostly leaves our own 150 as they need to be, and then the second step only checks.
        """
        plan = self.plan
        install = partial(uv.install, "--compile-bytecode", *plan.flags)
        # uv would take a folder's earlier build from its cache, though the code in it has changed.
        stale = any(p.path.is_dir() and not p.editable for p in plan.local_packages)
        if plan.packages:
            await install(
                *(["--refresh"] if stale else []),
                requirements=plan.options + plan.packages,
                constraints=plan.constraints,
                excludes=[installation.DEXAFLOW, *installation.PINNED],
            )
        await install(
            requirements=plan.options + plan.packages + installation.our_requirements(),
            constraints=plan.constraints,
            excludes=[installation.DEXAFLOW],  # whatever an index has by this name is not ours
        )

    def _uv_environ(self) -> dict[str, str]:
        environ = {uv: self.environ[pip] for pip, uv in _FROM_PIP.items() if pip in self.environ}
        return environ | {k: v for k, v in self.environ.items() if k not in _MISLEADING}


class _Uv(Struct, frozen=True):
    folder: Path
    environ: dict[str, str]
    lock: int
    on_progress: Callable[[str], None]
    platform: Platform | None

    async def install(self, *flags: str, **files: list[str]) -> None:
        """Each keyword is an option of uv that takes a file, and holds that file's lines."""
        paths = {option: self.folder / f"{option}.txt" for option, lines in files.items() if lines}
        for option, path in paths.items():
            path.write_text("\n".join(files[option]), encoding="utf-8")
        named = [f"--{option}={path}" for option, path in paths.items()]
        if self.platform:
            named.append(f"--python-platform={self.platform.machine}-unknown-linux-gnu")
        await self.run("pip", "install", "--python", self.folder, *flags, *named)
        for path in paths.values():
            path.unlink()  # an index's URL may hold a password

    async def run(self, *arguments: str | Path) -> None:
        process = await asyncio.create_subprocess_exec(
            find_uv_bin(),
            "--color=never",
            "--project=/",  # or it takes the settings of any pyproject.toml from here upward
            *arguments,
            env=self.environ,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            pass_fds=[self.lock],
            start_new_session=True,
            limit=2**24,
        )
        assert process.stdout
        output: deque[str] = deque(maxlen=_LINES_OF_CAUSE)
        try:
            async for raw in process.stdout:
                line = _CREDENTIALS.sub("***@", raw.decode(errors="replace").rstrip())
                if line.startswith("error:"):
                    output.clear()
                output.append(line)
                if line[:1].isupper() and not line.startswith(("Activate", "Creating", "Using")):
                    self.on_progress(line)
            await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        if process.returncode:
            raise UserError("\n".join(["uv says:", *output]))


async def _finished(work: Awaitable[list[str]]) -> list[str]:
    """A thread cannot be cancelled, and must not go on writing once the lock is released."""
    task = asyncio.ensure_future(work)
    try:
        return await asyncio.shield(task)
    finally:
        await asyncio.wait([task])
