import asyncio
import shutil

import pytest

from dexaflow.workspace.watching import watch
from tests.support.files import write_files


@pytest.fixture
async def until(write, root, tmp_path):
    """Watches the folder, and gives all that is reported until the named paths have been."""
    write({"dags/a/dag.py": "", ".git/HEAD": "", "env/pyvenv.cfg": ""})
    write_files(tmp_path, {"elsewhere.py": ""})
    (root / "link.py").symlink_to(tmp_path / "elsewhere.py")
    batches = watch(root)
    assert await anext(batches) == frozenset()

    async def until(*names):
        seen = set()
        async with asyncio.timeout(30):
            while not seen >= set(names):
                seen |= {str(path.relative_to(root)) for path in await anext(batches)}
        return seen

    yield until
    await batches.aclose()


async def test_tools_and_editors_make_no_noise(until, write):
    noise = [".git/HEAD", "env/a.py", "dags/a/__pycache__/x.pyc", "dags/a/.dag.py.swp", "dags/a/x~"]
    write(dict.fromkeys([*noise, "dags/a/dag.py"], "1"))
    assert await until("dags/a/dag.py") == {"dags/a/dag.py"}


@pytest.mark.parametrize(
    ("saved", "reported"), [("dags/a/dag.py", "dags/a/dag.py"), ("../elsewhere.py", "link.py")]
)
async def test_every_save_by_rename_is_seen(until, root, tmp_path, saved, reported):
    for text in "12":
        (tmp_path / "draft").write_text(text)
        (tmp_path / "draft").replace(root / saved)
        assert await until(reported) == {reported}


async def test_folders_are_followed_as_they_come_move_and_go(until, write, root):
    write({"dags/b/deep/dag.py": ""})
    await until("dags/b", "dags/b/deep/dag.py")
    (root / "dags/b").rename(root / "dags/c")
    await until("dags/b", "dags/c", "dags/c/deep/dag.py")
    write({"dags/c/deep/more.py": ""})
    assert "dags/b/deep/more.py" not in await until("dags/c/deep/more.py")
    shutil.rmtree(root / "dags/c")
    await until("dags/c")
