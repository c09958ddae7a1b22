"""Health, and the UI's own files."""

import re

from starlette.testclient import TestClient

from dexaflow.api.services import NavLink
from tests.support.api import serving


def statuses(api):
    return [part["status"] for part in api.get("/monitor/health").values()]


def test_health_follows_the_store_and_the_agents(api):
    assert statuses(api) == ["healthy"] * 4
    api.rig.scheduler.disconnected(api.rig.agent.id)
    assert statuses(api) == ["healthy", "healthy", "unhealthy", "unhealthy"]
    api.rig.unreliable.next_commit = "fails"
    assert statuses(api) == ["unhealthy"] * 4


def test_the_ui_is_told_of_our_own_pages(api, tmp_path):
    with serving(api.rig.store, tmp_path, links=[NavLink("Editor", "/ide")]) as api:
        assert api.column("/plugins", "external_views")[0][0]["href"] == "/ide"
        assert api.get("/ui/config")["instance_name"] == "Dexaflow"
        assert api.get("/version")["version"] == "3.4.1"


def test_the_bundle_is_cached_and_compressed_for_other_machines(api):
    page = api.client.get("/dags/sales").text
    script = re.search(r'modulepreload" crossorigin href="\.(.*?)"', page)[1]

    far = api.client.get(script)
    near = TestClient(api.client.app, "http://localhost", client=("127.0.0.1", 1)).get(script)

    assert "{%" not in page
    assert (far.headers["content-encoding"], near.headers.get("content-encoding")) == ("gzip", None)
    assert far.content == near.content
    assert "immutable" in far.headers["cache-control"]
    assert api.client.get(script, headers={"If-None-Match": far.headers["etag"]}).status_code == 304


def test_nothing_outside_the_bundle_is_served_and_an_unknown_operation_is_no_page(api):
    for path in ("/static/..%2F..%2F__init__.py", "/api/v1/dags", "/ui/nothing"):
        assert api.client.get(path).status_code == 404
