"""The catalog, as a user meets it: files change, and the API follows."""

import os
import shutil
import sqlite3
import zipfile
from contextlib import closing

import pytest

from dexaflow.model.data import Variable
from dexaflow.scheduler.local_state import WorkspaceState
from tests.support.lite import write_files
from tests.support.waiting import eventually


def dag(dag_id, description="''", top="", task=""):
    return (
        f"from airflow.sdk import DAG, Variable, task\n{top}\n"
        f"with DAG({dag_id!r}, description={description}):\n"
        f"    task(lambda: print({description}), task_id='say', {task})()\n"
    )


def described_as(lite, dag_id, description):
    def matches():
        answer = lite.api.get(f"/api/v2/dags/{dag_id}").json()
        return answer.get("description") == description and not answer["is_stale"]

    eventually(matches)


def only_error(lite):
    ((file, message),) = eventually(lite.import_errors).items()
    return file, message


def versions(lite, dag_id):
    return lite.get(f"dags/{dag_id}/dagVersions")["total_entries"]


def parsed_at(lite, dag_id):
    return lite.get(f"dags/{dag_id}")["last_parsed_time"]


def test_an_import_error_shows_with_its_traceback_and_clears_on_the_fix(lite, project):
    write_files(project, {"dag.py": dag("broken", "'first'")})
    described_as(lite, "broken", "first")

    write_files(project, {"dag.py": dag("broken", top="import no_such_module")})
    file, message = only_error(lite)
    assert file.endswith(f"{project.name}/dag.py")
    assert "line 2" in message and "No module named 'no_such_module'" in message
    assert "broken" not in lite.dag_ids()

    write_files(project, {"dag.py": dag("broken", "'first'")})
    described_as(lite, "broken", "first")
    assert (lite.import_errors(), versions(lite, "broken")) == ({}, 1)


def test_a_save_that_changes_nothing_makes_no_version_and_parses_no_other_file(lite, project):
    files = {
        "one.py": dag("one", "'same'", task="on_success_callback=lambda _: 1"),
        "two.py": dag("two", "'same'"),
    }
    write_files(project, {"dexaflow.yaml": "owner: me", **files})
    described_as(lite, "one", "same")
    described_as(lite, "two", "same")
    before = {dag_id: parsed_at(lite, dag_id) for dag_id in ("one", "two")}

    write_files(project, {"one.py.tmp": files["one.py"]})
    (project / "one.py.tmp").replace(project / "one.py")
    eventually(lambda: parsed_at(lite, "one") != before["one"])
    assert versions(lite, "one") == 1

    write_files(project, {"one.py": dag("one", "'other'")})
    described_as(lite, "one", "other")
    assert (versions(lite, "one"), versions(lite, "two")) == (2, 1)
    assert parsed_at(lite, "two") == before["two"]


def test_a_helper_module_is_followed_from_before_it_exists(lite, project):
    write_files(project, {"dag.py": dag("helped", "WORD", top="from words import WORD")})
    only_error(lite)

    for word in ("one", "two"):
        write_files(project, {"words.py.tmp": f"WORD = {word!r}"})
        # The same size and second, which is all that Python's bytecode cache looks at.
        os.utime(project / "words.py.tmp", (1_800_000_000, 1_800_000_000 + ord(word[0]) / 1000))
        (project / "words.py.tmp").replace(project / "words.py")
        described_as(lite, "helped", word)
        run = lite.trigger("helped")
        assert lite.finish(run) == "success"
        eventually(lambda: word in lite.log(run, "say").split("\n"))  # noqa: B023


def test_bad_yaml_is_an_error_of_its_project_alone(lite, project):
    write_files(project, {"dag.py": dag("configured"), "dexaflow.yaml": "\n\ndescripton: x"})
    file, message = only_error(lite)
    assert file.endswith("dexaflow.yaml") and 'Did you mean "description"' in message
    assert "weather_etl" in lite.dag_ids()

    write_files(project, {"dexaflow.yaml": "description: from YAML"})
    described_as(lite, "configured", "from YAML")
    assert not lite.import_errors()


def test_a_fault_in_the_workspace_file_leaves_the_dags_running(lite):
    file = lite.root / "dexaflow.workspace.yaml"
    good = file.read_text()
    try:
        file.write_text("defaults: [")
        assert only_error(lite)[0].endswith(file.name)
        assert "weather_etl" in lite.dag_ids()
    finally:
        file.write_text(good)
    eventually(lambda: not lite.import_errors())


def test_a_duplicate_id_names_both_files_and_passes_on_when_it_is_free(lite, project):
    write_files(project, {"dexaflow.yaml": "", "old.py": dag("twice", "'old'")})
    described_as(lite, "twice", "old")

    write_files(project, {"new.py": dag("twice", "'new'")})
    file, message = only_error(lite)
    assert file.endswith("new.py") and "old.py" in message and "new.py" in message
    described_as(lite, "twice", "old")

    (project / "old.py").unlink()
    described_as(lite, "twice", "new")
    assert not lite.import_errors()


def test_a_renamed_project_runs_and_a_removed_one_keeps_its_history(lite, project):
    first = project.with_name("first_name")
    write_files(first, {"dag.py": dag("moving", "'here'")})
    described_as(lite, "moving", "here")
    run = lite.trigger("moving")
    assert lite.finish(run) == "success"

    first.rename(project)
    eventually(lambda: lite.get("dags/moving")["bundle_name"] == project.name)
    assert lite.finish(lite.trigger("moving")) == "success"
    assert not lite.import_errors()

    shutil.rmtree(project)
    eventually(lambda: "moving" not in lite.dag_ids())
    assert lite.get(run)["state"] == "success"
    assert "here" in lite.log(run, "say")


def test_a_file_that_crashes_python_spares_the_others(lite, project):
    crash = dag("crashing", top="import ctypes; ctypes.string_at(0)")
    write_files(project, {"dexaflow.yaml": "", "a.py": crash, "b.py": dag("spared", "'ok'")})

    file, message = only_error(lite)
    assert file.endswith("a.py") and "SIGSEGV" in message
    described_as(lite, "spared", "ok")


def test_an_import_that_hangs_does_not_hold_up_its_fix(lite, project, tmp_path):
    hang = f"import time; open({str(tmp_path / 'began')!r}, 'w'); time.sleep(25)"
    write_files(project, {"dag.py": dag("hanging", "'late'", top=hang)})
    eventually((tmp_path / "began").exists)

    write_files(project, {"dag.py": dag("hanging", "'mended'")})
    described_as(lite, "hanging", "mended")
    assert versions(lite, "hanging") == 1


def test_a_dag_follows_a_variable_whichever_process_sets_it(lite, project, monkeypatch):
    write_files(project, {"dag.py": dag("varied", "Variable.get('colour', default='none')")})
    described_as(lite, "varied", "none")

    lite.send("POST", "variables", {"key": "colour", "value": "red"})
    described_as(lite, "varied", "red")

    monkeypatch.setenv("DEXAFLOW_HOME", str(lite.home))
    with closing(WorkspaceState(lite.root).open_store()) as store, store.transaction() as tx:
        tx.save(Variable(key="colour", value="blue"))
    described_as(lite, "varied", "blue")


@pytest.mark.parametrize("place", ["inside", "outside"])
def test_a_dag_follows_the_files_and_folders_that_it_read(lite, project, tmp_path, place):
    folder = (project if place == "inside" else tmp_path) / "tables"
    write_files(folder, {"a.json": "1"})
    listing = f"' '.join(f.read_text() for f in sorted(Path({str(folder)!r}).iterdir()))"
    write_files(project, {"dag.py": dag(place, listing, top="from pathlib import Path")})
    described_as(lite, place, "1")

    write_files(folder, {"a.json": "22"})
    described_as(lite, place, "22")
    write_files(folder, {"b.json": "3"})
    described_as(lite, place, "22 3")


def test_a_changed_plugin_reaches_the_next_task(lite, project):
    plugin = (
        "from airflow.plugins_manager import AirflowPlugin\n"
        "def word(): return {!r}\n"
        "class Words(AirflowPlugin): name = 'words'; macros = [word]\n"
    )
    source = (
        "from airflow.sdk import DAG, task\n"
        "with DAG('plugged', description='ok'):\n"
        "    task(lambda text: print(text), task_id='say')('{{ macros.words.word() }}')\n"
    )
    write_files(project, {"dag.py": source, "plugins/words.py": plugin.format("before")})
    described_as(lite, "plugged", "ok")

    for word in ("before", "afterwards"):
        write_files(project, {"plugins/words.py": plugin.format(word)})
        run = lite.trigger("plugged")
        assert lite.finish(run) == "success"
        eventually(lambda: word in lite.log(run, "say").split("\n"))  # noqa: B023


def test_a_missing_pool_is_a_warning_until_it_is_added(lite, project):
    def warnings():
        return lite.get("dagWarnings", dag_id="pooled")["dag_warnings"]

    write_files(project, {"dag.py": dag("pooled", "'ok'", task="pool='printers'")})
    described_as(lite, "pooled", "ok")
    assert ["printers" in warning["message"] for warning in warnings()] == [True]

    lite.send("POST", "pools", {"name": "printers", "slots": 1})
    eventually(lambda: not warnings())


def test_a_failed_install_is_an_import_error_until_the_requirements_are_mended(lite, project):
    wheels = project / "wheels"
    wheels.mkdir(parents=True)
    with zipfile.ZipFile(wheels / "spices-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("spices.py", "NAME = 'cumin'")
        metadata = "Metadata-Version: 2.1\nName: spices\nVersion: 1.0"
        wheel.writestr("spices-1.0.dist-info/METADATA", metadata)
        wheel.writestr("spices-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("spices-1.0.dist-info/RECORD", "")
    offline = "--no-index\n--find-links wheels\n"
    source = dag("spiced", "spices.NAME", top="import spices")

    write_files(project, {"requirements.txt": f"{offline}spices==2.0", "dag.py": source})
    file, message = only_error(lite)
    assert file.endswith("requirements.txt") and "spices" in message
    assert "weather_etl" in lite.dag_ids()

    write_files(project, {"requirements.txt": f"{offline}spices==1.0"})
    described_as(lite, "spiced", "cumin")
    assert lite.finish(lite.trigger("spiced")) == "success"
    assert not lite.import_errors()
    assert f"{project.name}: Installed" in lite.output


def test_reloading_outlives_a_name_that_the_watcher_cannot_read(lite, project):
    write_files(project, {"dexaflow.yaml": "", "a.py": dag("watched", "'before'")})
    described_as(lite, "watched", "before")

    write_files(project, {os.fsdecode(b"caf\xe9.py"): dag("unnamed")})
    lite.wait_for_output("Watching for changes failed")
    for word in ("meanwhile", "afterwards"):
        write_files(project, {"a.py": dag("watched", repr(word))})
        described_as(lite, "watched", word)


def test_an_import_that_changes_what_it_reads_is_slowed_down(lite, project):
    count = "from pathlib import Path; f = Path('count.json'); f.write_text(f.read_text() + '.')"
    write_files(project, {"count.json": "", "dag.py": dag("restless", top=count)})

    lite.wait_for_output(f"{project.name}/dag.py reads at import keeps changing")


def test_a_removal_that_the_store_refused_takes_effect_once_it_works_again(lite, project):
    write_files(project, {"dag.py": dag("leaving", "'here'")})
    described_as(lite, "leaving", "here")
    (file,) = lite.home.glob("workspaces/*/store.db")
    refusal = "BEFORE UPDATE ON dag WHEN new.is_stale BEGIN SELECT RAISE(FAIL, 'out of order'); END"

    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.execute(f"CREATE TRIGGER refusal {refusal}")
        try:
            shutil.rmtree(project)
            lite.wait_for_output("out of order")
        finally:
            database.execute("DROP TRIGGER refusal")

    eventually(lambda: "leaving" not in lite.dag_ids())
