import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from dexaflow.model.overrides import AlertType, Isolation, TaskDefaults
from dexaflow.workspace import InvalidFilesError, find_project, find_workspace
from dexaflow.workspace.config import ProjectConfig, WorkspaceConfig
from dexaflow.workspace.schema import json_schema
from tests.support.files import DAG

SCHEMAS = Path(__file__).parents[2] / "docs" / "schemas"
FULL = """\
schema_version: 1.0
dag_id: sales
description: Umsätze
owner: finance
tags: [daily]
python_version: 3.12
dependencies:
system_packages: [libpq5]
isolation: run
connections: [warehouse]
defaults:
  retries: 2
  resources: {limits: {cpu: 1, memory: 512Mi}}
tasks:
  load: &load
    retry_delay_seconds: 1.5
    env: {BATCH: 010, DRY: no}
  report:
    <<: *load
    retry_delay_seconds: 9
alerts:
  on_failure:
    - {type: slack, conn: team}
"""


@pytest.fixture
def load(write):
    return lambda text: find_project(write({"dag.py": DAG, "dexaflow.yaml": text}))


@pytest.fixture
def errors(load):
    def errors(text):
        with pytest.raises(InvalidFilesError) as caught:
            load(text)
        return str(caught.value).split("\n")

    return errors


def test_values_mean_what_their_author_wrote(load):
    project = load(FULL)
    overrides = project.overrides
    assert project.python_version == "3.12"
    assert overrides.isolation is Isolation.RUN
    assert overrides.defaults.resources.limits.cpu == "1"
    assert overrides.tasks["report"].env == {"BATCH": "010", "DRY": "no"}
    assert overrides.tasks["report"].retry_delay_seconds == 9
    assert overrides.alerts.on_failure[0].type is AlertType.SLACK
    assert (overrides.connections, overrides.variables) == (("warehouse",), None)


def test_a_bom_and_crlf_change_nothing(load):
    assert load(FULL.replace("\n", "\r\n").encode("utf-8-sig")).config == load(FULL).config


@pytest.mark.parametrize("text", ["", "# nothing\n", "---\n"])
def test_an_empty_file_gives_the_defaults(load, text):
    assert load(text).config == ProjectConfig()


def test_a_pod_template_keeps_yamls_own_types(load):
    project = load("workers: {pod_template: {spec: {priority: 5, hostIPC: false, hostname: '5'}}}")
    spec = {"priority": 5, "hostIPC": False, "hostname": "5"}
    assert project.config.workers.pod_template == {"spec": spec}


@pytest.mark.parametrize(
    ("template", "told"),
    [("[]", "must be a mapping"), ("{volumes: []}", "has metadata and spec, and no 'volumes'")],
)
def test_a_pod_template_of_the_wrong_shape_is_named_by_its_line(errors, template, told):
    (error,) = errors(f"workers:\n  pod_template: {template}")
    assert error.startswith("dexaflow.yaml:2: ")
    assert told in error


def test_all_errors_come_at_once_with_their_lines(errors):
    assert errors("""\
        dependancies: []
        python_version: 3.10
        tags: daily
        isolation: none
        tasks:
          load: {retrys: 1, retries: -1}
        owner: a
        owner: b
        alerts: {on_failure: [{type: slack}]}
        dag_source: ../b.py
    """) == [
        'dexaflow.yaml:1: unknown key "dependancies". Did you mean "dependencies"?',
        "dexaflow.yaml:2: Python 3.10 is not supported. Use 3.11, 3.12, 3.13, 3.14.",
        'dexaflow.yaml:3: "tags" must be a list, with "- " before each item, not "daily".',
        'dexaflow.yaml:4: "isolation" must be "task" or "run", not "none".',
        'dexaflow.yaml:6: unknown key "retrys". Did you mean "retries"?',
        'dexaflow.yaml:6: "tasks.load.retries" must be 0 or more, not "-1".',
        'dexaflow.yaml:8: the key "owner" is also on line 7. Keep one of them.',
        'dexaflow.yaml:9: "alerts.on_failure[0]" needs a value for "conn".',
        'dexaflow.yaml:10: "dag_source" must name a file in this folder, and "../b.py" is none.',
    ]


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param(ALIAS_BOMB, "50,000 values", id="alias bomb"),
        pytest.param("tasks: &t {<<: *t}", "50,000 values", id="endless alias"),
        pytest.param("tags: " + "[" * 40 + "]" * 40, "32 levels", id="deep"),
        pytest.param("#" * 2_000_000, "1 MiB", id="large"),
        ("owner: a\ntags:\n\t- b", "Indent with spaces"),
        ("owner: a\nowner: é".encode("latin-1"), "yaml:2: this is not UTF-8"),
        ("owner: a\nx: \x01", "yaml:2: invalid YAML"),
        ("owner:\xa0a\ntags: [b]", "Line 1 has a no-break space"),
        ("description: Sales: daily", 'Put a value that holds ": " in quotes'),
        ("defaults:\nretries: 2", 'unknown key "retries". Indent it under "defaults"'),
        ("- a", "the file must be a mapping"),
        ('"\\e[2J": 1', 'unknown key "\\x1b[2J"'),
        ("defaults: {retries: 1.5}", "a whole number"),
        ("defaults: {retry_delay_seconds: inf}", "a number"),
        ("defaults: {resources: {limits: {memory: 2GB}}}", 'quantity, such as "500m"'),
    ],
)
def test_bad_input_is_refused_by_name(errors, text, expected):
    (error,) = errors(text)
    assert expected in error


def test_a_projects_defaults_beat_the_workspaces_one_by_one(write):
    root = write(
        {
            "dexaflow.workspace.yaml": "defaults: {retries: 3, retry_delay_seconds: 5}",
            "dags/a/dag.py": DAG,
            "dags/a/dexaflow.yaml": "defaults: {retries: 0}",
        }
    )
    defaults = find_project(root / "dags/a").overrides.defaults
    assert defaults == TaskDefaults(retries=0, retry_delay_seconds=5)


def test_the_default_target_must_exist(write):
    text = "default_target: prd\ntargets: {prod: {url: 'https://example.com'}}"
    with pytest.raises(InvalidFilesError, match=r'1: there is no target "prd".*mean "prod"'):
        find_workspace(write({"dexaflow.workspace.yaml": text}))


@pytest.mark.parametrize(
    ("name", "config"), [("dexaflow", ProjectConfig), ("dexaflow.workspace", WorkspaceConfig)]
)
def test_the_published_schema_is_current(name, config):
    """`dexaflow workspace schema` prints it anew."""
    assert (SCHEMAS / f"{name}.schema.json").read_text() == json_schema(config)


def test_an_editor_judges_as_we_do():
    validator = jsonschema.Draft202012Validator(json.loads(json_schema(ProjectConfig)))
    validator.validate(yaml.safe_load(FULL))
    assert not validator.is_valid({"dependancies": []})
    assert not validator.is_valid({"defaults": {"retries": -1}})


def test_a_problem_is_shown_after_the_working_folder_has_gone(tmp_path, monkeypatch):
    (gone := tmp_path / "gone").mkdir()
    monkeypatch.chdir(gone)
    gone.rmdir()
    (file := tmp_path / "dexaflow.workspace.yaml").write_text("unknown: 1")
    with pytest.raises(InvalidFilesError) as caught:
        find_workspace(tmp_path)
    assert str(caught.value).startswith(f"{file}:1: unknown key")
