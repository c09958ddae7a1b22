import io
import os
import shutil
import stat
import zipfile

import pytest

from dexaflow.deploy import bundle
from dexaflow.deploy.selection import Selection
from dexaflow.deploy.unpacking import inspect, project_in, unpack
from dexaflow.model.errors import UserError
from tests.support.server import Author

DAG = "from airflow.sdk import DAG\nwith DAG({!r}): pass\n"


@pytest.fixture
def author(tmp_path):
    author = Author(tmp_path)
    author.write({f"dags/{name}/dag.py": DAG.format(f"{name}_dag") for name in ("one", "two")})
    return author


def packed(root, name="one"):
    Selection(root).named([name])[0].unlocked.plus(bundle.LOCK, b"").pack(into := io.BytesIO())
    return into


def names(root, name="one"):
    listed = zipfile.ZipFile(packed(root, name)).namelist()
    return {name.removeprefix("code/") for name in listed if name.startswith("code/")}


def test_the_same_files_give_the_same_bytes_wherever_and_whenever_they_lie(author, tmp_path):
    copy = shutil.copytree(author.root, tmp_path / "another name")
    (copy / "dags/one/dag.py").chmod(0o600)
    os.utime(copy / "dags/one/dag.py", (0, 0))
    (copy / "dexaflow.workspace.yaml").write_text("targets: {dev: {url: 'https://a.example.com'}}")
    assert packed(copy).getvalue() == packed(author.root).getvalue()
    (copy / "dags/one/dag.py").chmod(0o755)
    assert inspect(packed(copy)).listing.digest != inspect(packed(author.root)).listing.digest


@pytest.mark.parametrize("has_git", [True, False])
def test_it_has_the_shared_code_and_no_secret_nor_what_git_ignores(author, has_git):
    kept = [
        "dags/one/sql/a.sql",
        "dags/one/keep.log",
        "dags/lib.py",
        "include/a.csv",
        "plugins/p.py",
    ]
    left = [".env", "dags/one/.env.prod", "airflow_settings.yaml", "README.md", "tests/test_a.py"]
    left += [
        "dags/one/a.log",
        "dags/one/sql/out/a.sql",
        "dags/one/big.bin",
        "dags/one/__pycache__/a.pyc",
    ]
    left += ["env/pyvenv.cfg", "env/lib/a.py", "dags/two/helper.py"]
    rules = {
        ".gitignore": "*.log\n!keep.log",
        "dags/one/sql/.gitignore": "out/",
        "dags/one/dexaflow.yaml": "exclude_paths: ['*.bin']",
    }
    author.write(dict.fromkeys(kept + left, "") | rules)
    if has_git:
        author.commit()
    own = {"dexaflow.workspace.yaml", "dags/one/dag.py", *rules} - {".gitignore"}
    assert names(author.root) == {*kept, *own}


def test_exports_and_what_an_airflow_left_in_the_repo_stay_behind(tmp_path, monkeypatch):
    author = Author(tmp_path)
    left = ["airflow.db", "logs/dag_id=a/run_id=b/attempt=1.log", ".env-prod"]
    author.write(dict.fromkeys([*left, "logs/parse.py"], "") | {"dags/a.py": DAG.format("a")})
    author.ok("variables", "set", "token", "s3cret")
    author.ok("variables", "export", "variables.json")
    author.ok("variables", "export", "wanted.json")
    author.ok("lite", "backup", "state.zip")
    author.write({"dexaflow.yaml": "include_paths: [wanted.json]"})
    monkeypatch.setenv("DEXAFLOW_HOME", author.environ["DEXAFLOW_HOME"])

    found = names(author.root, author.root.name)

    assert found - {"dexaflow.workspace.yaml", "dexaflow.yaml"} == {
        *("dags/a.py", "logs/parse.py", "wanted.json")
    }


def test_git_has_the_last_word_on_what_it_ignores(author):
    author.write({".gitignore": "*.csv", "dags/one/seed.csv": "", "dags/one/mine.txt": ""})
    author.git("init", "-q")
    author.git("add", "--force", "dags/one/seed.csv")
    author.write({".git/info/exclude": "mine.txt"})
    assert {"dags/one/seed.csv", "dags/one/mine.txt"} & names(author.root) == {"dags/one/seed.csv"}


def test_a_link_out_of_the_workspace_travels_only_if_its_end_is_named(author, tmp_path):
    (tmp_path / "outside.py").write_text("SHARED = 1")
    (author.root / "dags/one/linked.py").symlink_to(tmp_path / "outside.py")
    with pytest.raises(UserError, match="outside the workspace"):
        packed(author.root)
    author.write({"dags/one/dexaflow.yaml": "include_paths: [../../../outside.py]"})
    archive = packed(author.root)
    folder = tmp_path / "unpacked"
    project = project_in(folder, unpack(archive, inspect(archive).listing.digest, folder))
    assert project.name == "one"
    assert (project.root / "linked.py").read_text() == project.included[0].read_text()
    assert project.included[0].is_relative_to(folder)


def test_an_unpacked_project_is_the_one_that_was_packed(author, tmp_path):
    author.write({"dexaflow.workspace.yaml": "defaults: {retries: 2}", "dags/one/run.sh": ""})
    (author.root / "dags/one/run.sh").chmod(0o700)
    archive, folder = packed(author.root), tmp_path / "unpacked"
    project = project_in(folder, unpack(archive, inspect(archive).listing.digest, folder))
    assert project.dag_files == (folder / "code/dags/one/dag.py",)
    assert project.overrides.defaults.retries == 2
    assert os.access(project.root / "run.sh", os.X_OK)


def test_a_project_that_is_too_large_is_refused_by_its_largest_file(author):
    with (author.root / "dags/one/data.bin").open("wb") as sparse:
        sparse.truncate(bundle.MAX_BYTES + 1)
    with pytest.raises(UserError, match=r"largest file is .*data\.bin"):
        packed(author.root)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("name", "mode", "why"),
    [
        ("/code/a", stat.S_IFREG, "inside its folder"),
        ("code/../a", stat.S_IFREG, "inside its folder"),
        ("code\\..\\a", stat.S_IFREG, "inside its folder"),
        ("a", stat.S_IFREG, "inside its folder"),
        ("code/" + "a" * 300, stat.S_IFREG, "inside its folder"),
        ("code/a", stat.S_IFLNK, "link"),
        ("code/a", stat.S_IFIFO, "device"),
        ("code/dags/one/dag.py", stat.S_IFREG, "twice"),
        ("code/dags", stat.S_IFREG, "twice"),
        ("code/a", stat.S_IFREG, "digest"),
    ],
)
def test_nothing_of_a_bundle_with_a_bad_member_is_written(author, tmp_path, name, mode, why):
    digest = inspect(archive := packed(author.root)).listing.digest
    with zipfile.ZipFile(archive, "a") as opened:
        member = zipfile.ZipInfo(name)
        member.external_attr = mode << 16
        opened.writestr(member, "..")
    with pytest.raises(UserError, match=why):
        unpack(archive, digest, tmp_path / "unpacked")
    assert not (tmp_path / "unpacked").exists()


def test_one_that_is_cut_or_damaged_anywhere_is_refused_or_still_the_same(author):
    sound = packed(author.root).getvalue()
    digest = inspect(io.BytesIO(sound)).listing.digest
    refused = 0
    for place in range(len(sound)):
        with pytest.raises(UserError):
            inspect(io.BytesIO(sound[:place]), digest)
        try:
            inspect(
                io.BytesIO(sound[:place] + bytes([sound[place] ^ 0xFF]) + sound[place + 1 :]),
                digest,
            )
        except UserError:
            refused += 1
    assert refused > len(sound) / 2


def test_one_that_would_unpack_too_large_is_refused_by_what_it_declares(author, monkeypatch):
    archive = packed(author.root)
    monkeypatch.setattr(bundle, "MAX_PACKED_BYTES", 10)
    with pytest.raises(UserError, match="unpacks to more"):
        inspect(archive)


@pytest.mark.parametrize("name", ["two", "dags/two", "dags/two/dag.py", "two_dag"])
def test_a_project_is_found_by_its_name_its_path_or_its_dag(author, name):
    assert Selection(author.root).named([name])[0].project.name == "two"


def test_with_no_name_the_folder_decides(author):
    assert Selection(author.root / "dags/two").here().project.name == "two"
    with pytest.raises(UserError, match="one, two"):
        Selection(author.root).here()
    with pytest.raises(UserError, match='Did you mean "two"'):
        Selection(author.root).named(["twoo"])


@pytest.mark.parametrize(
    ("path", "text", "touched"),
    [
        ("dags/one/new.sql", "", ["one"]),
        ("dags/two/old.sql", None, ["two"]),
        ("lib/shared.py", "RATE = 2", ["one", "two"]),
        ("lib/shared.py", None, ["one", "two"]),
        ("README.md", "", []),
    ],
)
def test_changed_since_takes_the_projects_whose_bundles_differ(author, path, text, touched):
    author.write({"lib/shared.py": "", "dags/two/old.sql": ""})
    base = author.commit()
    if text is None:
        (author.root / path).unlink()
    else:
        author.write({path: text})
    assert [it.project.name for it in Selection(author.root).changed_since(base)] == touched
    with pytest.raises(UserError, match="no commit"):
        Selection(author.root).changed_since("--help")


def test_compiling_a_copy_gives_the_same_bytes_though_the_dag_reads_the_clock(author, tmp_path):
    dag = """
        import datetime
        from airflow.sdk import DAG, BaseOperator

        class Own(BaseOperator): ...

        with DAG("clock", start_date=datetime.datetime.now(), tags={"a", "b", "c", "d"}):
            for name in {"w", "x", "y", "z"}:
                Own(task_id=name)
    """
    author.write({"dags/one/dag.py": dag})
    files = [tmp_path / "first.dexaflow", tmp_path / "second.dexaflow"]
    roots = [author.root, shutil.copytree(author.root, tmp_path / "copy")]
    said = [
        author.json("compile", "one", "--file", file, cwd=root)
        for file, root in zip(files, roots, strict=True)
    ]
    assert files[0].read_bytes() == files[1].read_bytes()
    assert said[0]["digest"] == inspect(packed(author.root)).listing.digest
    assert b'"task_id": "w"' in zipfile.ZipFile(files[0]).read(bundle.SPECS)


def test_a_deletion_that_is_not_committed_makes_its_project_dirty(author):
    author.write({"dags/one/lib.py": ""})
    head = author.commit()
    (author.root / "dags/one/lib.py").unlink()
    commits = [candidate.commit for candidate in Selection(author.root).everything()]
    assert commits == [f"{head}-dirty", head]
