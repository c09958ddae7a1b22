import json

import pytest

from dexaflow.model.data import Connection, Variable
from dexaflow.workspace import InvalidFilesError
from dexaflow.workspace.secret_files import (
    connections_text,
    read_connections,
    read_variables,
    variables_text,
)

VALUES = [
    "north",
    "007",
    "1.10",
    "42",
    "NO",
    "true",
    "null",
    '"quoted"',
    "",
    "zoë",
    "a=b #c",
    "NaN",
]


def saved(folder, name, text, encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return folder / name


@pytest.mark.parametrize("suffix", [".json", ".yaml", ".env"])
def test_what_is_exported_is_imported_unchanged(tmp_path, suffix):
    variables = [Variable(key=f"v{number}", value=it) for number, it in enumerate(VALUES)]
    text = variables_text(variables, suffix).replace("\n", "\r\n")
    assert read_variables(saved(tmp_path, f"v{suffix}", text, "utf-8-sig")) == variables

    fields = {"host": "https://api.example", "login": "a@b", "password": "0/1:?#", "port": 8443}
    connections = [
        Connection(conn_id="c", conn_type="my_api", schema="s/t", extra='{"n": [1]}', **fields)
    ]
    file = saved(tmp_path, f"c{suffix}", connections_text(connections, suffix))
    assert read_connections(file) == connections


def test_variables_are_read_as_airflow_writes_them(tmp_path):
    text = json.dumps({"a": {"n": 1}, "b": {"value": {"value": 2}, "description": "why"}})
    a, b = read_variables(saved(tmp_path, "v.json", text, "utf-16"))
    assert json.loads(a.value) == {"n": 1}
    assert (json.loads(b.value), b.description) == ({"value": 2}, "why")
    assert json.loads(variables_text([a, b], ".json")) == json.loads(text)


def test_a_uri_may_have_a_url_among_its_options(tmp_path):
    (found,) = read_connections(
        saved(tmp_path, "c.env", "s3=aws://?endpoint_url=http://minio:9000")
    )
    assert (found.host, json.loads(found.extra)) == ("", {"endpoint_url": "http://minio:9000"})
    with pytest.raises(InvalidFilesError, match="not of the form"):
        read_connections(saved(tmp_path, "c.env", "api=http://me:secret@https://example.com"))


def test_yaml_changes_no_password(tmp_path):
    text = (
        "db:\n  conn_type: x\n  login: NO\n  password: 0123\n  port: '80'\n  extra_dejson: {a: 1}"
    )
    (found,) = read_connections(saved(tmp_path, "c.yml", text))
    assert (found.login, found.password, found.port, found.extra) == ("NO", "0123", 80, '{"a": 1}')


@pytest.mark.parametrize(
    "value", ['"x://h/s"', "x://h/s  # why", """'{"conn_type": "x", "host": "h", "schema": "s"}'"""]
)
def test_quotes_and_comments_are_no_part_of_a_connection(tmp_path, value):
    found = read_connections(saved(tmp_path, "c.env", f"db={value}"))
    assert found == [Connection(conn_id="db", conn_type="x", host="h", schema="s")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("c.json", '{"a": "x://",\n}', "c.json:2: this is not JSON"),
        ("c.env", "AIRFLOW_CONN_DB=x://:s3cret@h", "without AIRFLOW_CONN_"),
        ("c.json", "[]", "must hold an object"),
        ("c.json", '{"a": {"conn_type": "x", "pasword": "s3cret"}}', 'Did you mean "password"?'),
        ("c.json", '{"a": {"conn_type": "x", "extra": "s3cret"}}', "must be a JSON object"),
        ("c.yaml", "a: {host: h}", "needs a conn_type or a uri"),
        ("c.env", "a=x://\n\na=x://:s3cret@h", 'c.env:3: "a" is given twice'),
        pytest.param("c.json", " " * (13 << 20), "12 MiB", id="large"),
        ("c.csv", "", "must end in .json, .yaml or .env"),
    ],
)
def test_a_bad_file_is_refused_without_showing_a_secret(tmp_path, name, text, message):
    with pytest.raises(InvalidFilesError) as refusal:
        read_connections(saved(tmp_path, name, text))
    assert message in str(refusal.value)
    assert "s3cret" not in str(refusal.value)


def test_a_password_that_looks_like_a_boolean_keeps_its_capitals(tmp_path):
    text = "db: {conn_type: x, login: FALSE, password: True, extra_dejson: {tls: true}}"
    (found,) = read_connections(saved(tmp_path, "c.yaml", text))
    assert (found.login, found.password, found.extra) == ("FALSE", "True", '{"tls": true}')


def test_a_line_that_a_shell_would_export_has_the_plain_name(tmp_path):
    (found,) = read_connections(saved(tmp_path, "c.env", "export db=x://h"))
    assert found.conn_id == "db"
