import pytest

from dexaflow.model.alerts import SendAlert
from dexaflow.model.errors import UserError
from dexaflow.model.overrides import Alert, AlertType
from dexaflow.runtime.alerts import send_alert
from tests.support.receiver import receiver


@pytest.fixture(scope="module")
def server():
    with receiver() as server:
        yield server


@pytest.fixture
def send(server, monkeypatch):
    def send(kind, connection, message=None, run_id="manual__1"):
        monkeypatch.setenv("AIRFLOW_CONN_TEAM", connection.replace("PORT", str(server.server_port)))
        alert = Alert(type=kind, conn="team", message=message)
        send_alert(
            SendAlert(
                alert=alert,
                file="sales.py",
                dag_id="sales",
                run_id=run_id,
                logical_date=None,
                failed_tasks=("load",),
            )
        )
        return server.posts[-1]

    return send


@pytest.mark.parametrize(
    "connection",
    [
        "http://127.0.0.1:PORT/hooks/T0",
        '{"conn_type": "http", "host": "http://127.0.0.1:PORT/hooks/T0"}',
        '{"conn_type": "slackwebhook", "password": "http://127.0.0.1:PORT/hooks/T0"}',
        '{"conn_type": "slackwebhook", "schema": "http", "host": "127.0.0.1:PORT/hooks", '
        '"password": "T0"}',
    ],
)
def test_the_url_may_be_stored_as_airflows_hooks_store_it(send, connection):
    path, _, body = send(AlertType.SLACK, connection)
    assert path == "/hooks/T0"
    assert body == {"text": "Dag sales failed in run manual__1. Failed tasks: load"}


def test_a_run_id_stays_text_in_slack(send):
    *_, body = send(
        AlertType.SLACK, "http://127.0.0.1:PORT", "<!here> {{ run_id }} {{x}}", "<!channel>{{dag}}"
    )
    assert body == {"text": "<!here> &lt;!channel&gt;{{dag}} {{x}}"}


def test_a_webhook_gets_the_facts_and_the_connections_headers(send):
    connection = (
        '{"conn_type": "http", "host": "127.0.0.1:PORT", "extra": {"headers": {"X-Key": "k"}}}'
    )
    _, key, body = send(AlertType.WEBHOOK, connection, "{{task}} broke")
    assert key == "k"
    assert body == {
        "dag_id": "sales",
        "run_id": "manual__1",
        "logical_date": None,
        "failed_tasks": ["load"],
        "message": "load broke",
    }


def test_a_refusal_is_an_error_that_does_not_show_the_url(send):
    with pytest.raises(UserError) as error:
        send(AlertType.WEBHOOK, "http://127.0.0.1:PORT/down/secret")
    assert str(error.value) == "Its URL answered 503 Service Unavailable."
