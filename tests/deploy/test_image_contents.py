import subprocess
import sys
import venv

from dexaflow.deploy.images.contents import Packages
from dexaflow.workspace.environments import Environment
from tests.support.lite import write_files


def test_a_layer_has_all_bytecode_whatever_has_been_imported_on_this_machine(tmp_path):
    venv.create(tmp_path, symlinks=True)
    files = {
        "tiny/__init__.py": "",
        "tiny/rare.py": "",
        "tiny/template.py": "{% not Python %}",
        "tiny-1.dist-info/METADATA": "Name: tiny\nVersion: 1\n",
    }
    files["tiny-1.dist-info/RECORD"] = "".join(f"{name},,\n" for name in files)
    write_files(next(tmp_path.glob("lib/*/site-packages")), files)
    environment = Environment("tiny", tmp_path / "bin" / "python")
    subprocess.run([environment.python, "-c", "import tiny"], check=True)

    members = Packages(environment).dependencies()

    tag = sys.implementation.cache_tag
    bytecode = {path.name for path in members if path.suffix == ".pyc"}
    assert bytecode == {f"__init__.{tag}.pyc", f"rare.{tag}.pyc"}
