import pytest

from dexaflow.model.data import Connection, Variable
from dexaflow.model.run import Pool
from dexaflow.workspace import InvalidFilesError
from dexaflow.workspace.astro import read_airflow_settings

SETTINGS = """\
airflow:
  connections:
    - conn_id: db
      conn_type: postgres
      conn_password: 0123
      conn_port: 5432
      conn_extra: {sslmode: require, timeout: 5}
    - conn_id: api
      conn_uri: http://https://me:p%40ss@example.com:8443/v1?retries=2
    - conn_id:
      conn_type:
  pools:
    - {pool_name: slow, pool_slot: 2}
    - {pool_name: , pool_slot: }
  variables:
    - {variable_name: version, variable_value: 1.10}
    - {variable_name: regions, variable_value: [north]}
"""


def test_entries_become_records_and_blank_ones_are_passed_over(write):
    settings = read_airflow_settings(write({"airflow_settings.yaml": SETTINGS}))
    assert settings.pools == (Pool(name="slow", slots=2),)
    assert settings.variables == (
        Variable(key="version", value="1.10"),
        Variable(key="regions", value='["north"]'),
    )
    assert settings.connections == (
        Connection(
            conn_id="db",
            conn_type="postgres",
            password="0123",
            port=5432,
            extra='{"sslmode": "require", "timeout": 5}',
        ),
        Connection(
            conn_id="api",
            conn_type="http",
            host="https://example.com",
            schema="v1",
            login="me",
            password="p@ss",
            port=8443,
            extra='{"retries": "2"}',
        ),
    )


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("pools: [{pool_name: slow}]", 'needs a "pool_slot"'),
        ("connections: [{conn_id: db, conn_port: high}]", "must be a whole number"),
        ("connections: [{conn_id: db, conn_uri: 'mysql://me:a/b@host'}]", "Percent-encode"),
    ],
)
def test_a_bad_entry_is_named(write, entries, expected):
    with pytest.raises(InvalidFilesError, match=expected):
        read_airflow_settings(write({"airflow_settings.yaml": f"airflow:\n  {entries}"}))
