"""What goes into each layer. Packages are taken as they are installed on this machine."""

import io
import os
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath

import dexaflow
from dexaflow.deploy.bundle import Bundle
from dexaflow.deploy.images.layers import File, Link, Member, Members
from dexaflow.model import image
from dexaflow.model.errors import UserError
from dexaflow.workspace import installation
from dexaflow.workspace.environments import OWN_KEY, Environment

_BASE_BIN = "/usr/local/bin"
_SCRIPTS = "../../../bin/"
# These tell where a package was installed, so they would differ from one machine to the next.
_LOCAL_RECORDS = ("RECORD", "direct_url.json", "uv_cache.json")


class Packages:
    """Those of an environment: Dexaflow's own, and what a project has added or replaced."""

    def __init__(self, environment: Environment | None) -> None:
        self._ours, self._added = list(installation.distributions()), []
        site = Path(sysconfig.get_path("purelib"))
        if environment and environment.key != OWN_KEY:
            site = next(environment.python.parents[1].glob("lib/*/site-packages"))
            ours = {(each.name, each.version) for each in self._ours}
            found = list(metadata.distributions(path=[str(site)]))
            self._ours = [each for each in found if (each.name, each.version) in ours]
            self._added = [each for each in found if (each.name, each.version) not in ours]
        self._python = environment.python if environment else Path(sys.executable)
        self.python_version = site.parent.name.removeprefix("python")
        self._site = image.ENVIRONMENT / "lib" / site.parent.name / "site-packages"

    def runtime(self) -> Members:
        # Dexaflow itself may be an editable installation, which lists none of its modules.
        source = Path(dexaflow.__file__).parent
        modules = (path for path in source.rglob("*") if "__pycache__" not in path.parts)
        names = [path.relative_to(source.parent) for path in modules if path.is_file()]
        return {
            **self._installed(self._ours),
            **dict(self._with_bytecode(source.parent, map(str, names), image.RUNTIME)),
            self._site / "dexaflow.pth": File(f"{image.RUNTIME}\n".encode()),
            image.PYTHON: Link(f"{_BASE_BIN}/python{self.python_version}"),
            image.PYTHON.with_name("python3"): Link(image.PYTHON.name),
            image.ENVIRONMENT / "pyvenv.cfg": File(f"home = {_BASE_BIN}\n".encode()),
        }

    def dependencies(self) -> Members:
        for each in self._added:
            if '"editable":true' in (each.read_text("direct_url.json") or "").replace(" ", ""):
                raise UserError(
                    f"{each.name} is an editable package, which cannot go into an image. "
                    "Leave out its -e."
                )
        return self._installed(self._added)

    def _installed(self, distributions: Iterable[metadata.Distribution]) -> Members:
        members: dict[PurePosixPath, Member] = {}
        for each in distributions:
            site, names = Path(str(each.locate_file(""))), list(map(str, each.files or []))
            for name in names:
                if name.startswith(_SCRIPTS) and (site / name).is_file():
                    members[image.PYTHON.with_name(Path(name).name)] = _script(site / name)
            is_ours = each.name == installation.DEXAFLOW
            kept = (it for it in names if _belongs(it) and (not is_ours or ".dist-info/" in it))
            members.update(self._with_bytecode(site, kept, self._site))
        return members

    def _with_bytecode(
        self, site: Path, names: Iterable[str], into: PurePosixPath
    ) -> Iterator[tuple[PurePosixPath, Path]]:
        """All of it, since a pod cannot write any, and a layer must not depend on what has run."""
        tag = "cpython-" + self.python_version.replace(".", "")
        files = [Path(name) for name in names if (site / name).is_file()]
        yield from ((into / file, site / file) for file in files)
        sources = (file for file in files if file.suffix == ".py")
        compiled = {it: it.parent / "__pycache__" / f"{it.stem}.{tag}.pyc" for it in sources}

        def lacking() -> set[Path]:
            return {it for it in compiled if not _is_compiled_from(site / compiled[it], site / it)}

        if left_out := lacking():
            _compile(self._python, [site / file for file in left_out])
            left_out = lacking()
        yield from ((into / compiled[it], site / compiled[it]) for it in compiled.keys() - left_out)


def code(bundle: Bundle) -> Members:
    bundle.pack(packed := io.BytesIO())
    with zipfile.ZipFile(packed) as archive:
        return {
            image.BUNDLE / name: File(archive.read(name), entry.is_executable)
            for name, entry in bundle.listing.entries.items()
        }


def home() -> Members:
    return {image.HOME / ".profile": File(b"")}


def _belongs(name: str) -> bool:
    folder, _, file = name.rpartition("/")
    is_local = folder.endswith(".dist-info") and file in _LOCAL_RECORDS
    return not (name.startswith("..") or "__pycache__" in name or is_local)


def _compile(python: Path, sources: Iterable[Path]) -> None:
    """What is no valid Python, or lies in a folder that cannot be written to, stays as it is."""
    subprocess.run(
        [python, "-I", "-S", "-m", "compileall", "--invalidation-mode=timestamp", "-i", "-"],
        input=b"\n".join(map(os.fsencode, sources)),
        capture_output=True,
        check=False,
    )


def _is_compiled_from(bytecode: Path, source: Path) -> bool:
    try:
        with bytecode.open("rb") as file:
            return int.from_bytes(file.read(12)[8:], "little") == int(source.stat().st_mtime)
    except FileNotFoundError:
        return False


def _script(path: Path) -> Member:
    """A script names its interpreter, which must now be the image's."""
    with path.open("rb") as file:
        if file.read(2) != b"#!":
            return path
    here = os.fsencode(os.path.normpath(path.parent))
    return File(path.read_bytes().replace(here, os.fsencode(image.PYTHON.parent)), True)
