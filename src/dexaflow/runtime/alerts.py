"""Delivers one failure alert to Slack or to a webhook."""

import html
import re
from collections.abc import Callable
from typing import Any

import httpx2
from airflow.sdk import Connection

from dexaflow.model.alerts import SendAlert
from dexaflow.model.errors import UserError
from dexaflow.model.overrides import AlertType

_DEFAULT_MESSAGE = "Dag {{dag}} failed in run {{run_id}}. Failed tasks: {{tasks}}"
_PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_TIMEOUT_SECONDS = 10


def send_alert(job: SendAlert) -> None:
    connection = Connection.get(job.alert.conn)
    try:
        response = httpx2.post(
            _url(connection, job.alert.type),
            json=_body(job),
            headers=connection.extra_dejson.get("headers"),
            timeout=_TIMEOUT_SECONDS,
        )
    # A webhook's URL is its secret, and httpx2's messages hold it.
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise UserError(f"Its URL could not be reached ({type(error).__name__}).") from None
    if not response.is_success:
        raise UserError(f"Its URL answered {response.status_code} {response.reason_phrase}.")


def _body(job: SendAlert) -> dict[str, Any]:
    if job.alert.type is AlertType.SLACK:
        # Escaped, so that a run id cannot hold a link or call a whole channel.
        return {"text": _message(job, lambda text: html.escape(text, quote=False))}
    return {
        "dag_id": job.dag_id,
        "run_id": job.run_id,
        "logical_date": job.logical_date and job.logical_date.isoformat(),
        "failed_tasks": job.failed_tasks,
        "message": _message(job, str),
    }


def _message(job: SendAlert, escape: Callable[[str], str]) -> str:
    values = {
        "dag": job.dag_id,
        "run_id": job.run_id,
        "logical_date": job.logical_date.isoformat() if job.logical_date else "none",
        "task": next(iter(job.failed_tasks), "none"),
        "tasks": ", ".join(job.failed_tasks) or "none",
    }
    return _PLACEHOLDER.sub(
        lambda found: escape(values[found[1]]) if found[1] in values else found[0],
        job.alert.message or _DEFAULT_MESSAGE,
    )


def _url(connection: Any, kind: AlertType) -> str:
    """The URL, from any of the ways in which Airflow's HTTP and Slack hooks let it be stored."""
    password, host, schema = connection.password or "", connection.host or "", connection.schema
    if "://" in password:
        return password
    if not host:
        raise UserError("It has no URL. Put the whole URL in its password or its host.")
    if schema in ("http", "https"):
        scheme, path = schema, ""
    else:
        # A Connection that is written as a URL has its path here.
        scheme, path = "https" if connection.conn_type != "http" else "http", schema
    url = httpx2.URL(host if "://" in host else f"{scheme}://{host}")
    if connection.port:
        url = url.copy_with(port=connection.port)
    token = password if kind is AlertType.SLACK else ""
    parts = [part.lstrip("/") for part in (path, token) if part]
    return "/".join([str(url).rstrip("/"), *parts]) if parts else str(url)
