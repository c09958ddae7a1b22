import os

import pytest

from dexaflow.model.errors import ConflictError, NotFoundError, UserError
from dexaflow.web.editor.files import MAX_FILE_BYTES, WorkspaceFiles
from tests.support.lite import write_files


@pytest.fixture
def files(tmp_path, monkeypatch):
    root = tmp_path / "workspace"
    monkeypatch.setenv("DEXAFLOW_HOME", str(root / "var" / "state"))
    write_files(tmp_path, {"outside/private.txt": "private"})
    write_files(root, {"dags/dag.py": "old", ".git/config": "", "env/pyvenv.cfg": "", "z.py": ""})
    (root / "linked_folder").symlink_to(tmp_path / "outside")
    (root / "linked_file").symlink_to(tmp_path / "outside/private.txt")
    (root / "dangling").symlink_to(tmp_path / "outside/new.txt")
    (root / "alias.py").symlink_to("dags/dag.py")
    (root / "loop").symlink_to("loop")
    (tmp_path / "outside/back").symlink_to(root / "z.py")
    return WorkspaceFiles(root)


def test_only_the_users_own_files_are_listed_folders_first(files):
    assert [entry.path for entry in files.entries("")] == ["dags", "var", "alias.py", "z.py"]
    assert files.entries("var") == files.entries("linked_folder") == files.entries("..") == []


@pytest.mark.parametrize(
    "name",
    [
        "../outside/private.txt",
        "dags/../../outside/private.txt",
        "{outside}/private.txt",
        "linked_file",
        "linked_folder/private.txt",
        "linked_folder/new.txt",
        "linked_folder/back",
        "dangling",
        ".git/config",
        "env/pyvenv.cfg",
        "var/state/store.db",
        "dags/a\0b",
        "x" * 5000,
        "",
    ],
    ids=lambda name: name[:30].replace("\0", "0"),
)
def test_nothing_outside_is_read_or_changed(files, tmp_path, name):
    name = name.format(outside=tmp_path / "outside")
    before = sorted(tmp_path.rglob("*"))

    for attempt in (
        lambda: files.read(name),
        lambda: files.save(name, "text", None),
        lambda: files.make_folder(name),
        lambda: files.rename(name, "taken.txt"),
        lambda: files.rename("z.py", name),
        lambda: files.delete(name),
    ):
        with pytest.raises(UserError):
            attempt()
    assert sorted(tmp_path.rglob("*")) == before
    assert (tmp_path / "outside/private.txt").read_text() == "private"


def test_a_folder_that_holds_the_state_cannot_be_deleted(files):
    with pytest.raises(UserError, match="cannot be renamed or deleted"):
        files.delete("var")


def test_a_save_keeps_the_bytes_the_mode_and_a_link(files):
    file = files.root / "dags/dag.py"
    file.write_bytes("\ufeffa = 'é'\r\n".encode())
    file.chmod(0o750)
    opened = files.read("alias.py")

    files.save("alias.py", opened.text + "b = 2\r\n", opened.version)

    assert file.read_bytes() == "\ufeffa = 'é'\r\nb = 2\r\n".encode()
    assert (file.stat().st_mode & 0o777, os.listdir(file.parent)) == (0o750, ["dag.py"])  # noqa: PTH208
    assert (files.root / "alias.py").is_symlink()


def test_nothing_is_overwritten_unawares(files):
    opened = files.read("dags/dag.py")
    (files.root / "dags/dag.py").write_text("theirs")

    with pytest.raises(ConflictError, match="changed on disk"):
        files.save("dags/dag.py", "mine", opened.version)
    with pytest.raises(ConflictError, match="exists already"):
        files.save("dags/dag.py", "", None)
    with pytest.raises(ConflictError, match="exists already"):
        files.rename("z.py", "dags/dag.py")
    assert files.read("dags/dag.py").text == "theirs"


def test_deleting_a_link_or_a_folder_with_one_spares_what_it_points_to(files, tmp_path):
    files.delete("alias.py")
    assert files.read("dags/dag.py").text == "old"

    (files.root / "dags/out").symlink_to(tmp_path / "outside")
    files.delete("dags")
    assert (tmp_path / "outside/private.txt").exists()
    with pytest.raises(NotFoundError):
        files.read("dags/dag.py")


def test_what_is_not_a_small_text_file_is_refused(files):
    (files.root / "picture.png").write_bytes(b"\x89PNG\xff")
    (files.root / "large.csv").write_bytes(b"," * (MAX_FILE_BYTES + 1))
    os.mkfifo(files.root / "pipe")

    for name, reason in [("picture.png", "UTF-8"), ("large.csv", "2 MiB"), ("pipe", "not a file")]:
        with pytest.raises(UserError, match=reason):
            files.read(name)
