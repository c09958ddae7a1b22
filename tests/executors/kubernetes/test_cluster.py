"""The real client against answers that a healthy API seldom gives. tests/cluster has the rest."""

import asyncio
import json
from uuid import uuid4

import httpx2
import lightkube
import pytest
from lightkube.config import models

from dexaflow.executors.kubernetes import cluster as module
from dexaflow.executors.kubernetes.cluster import Cluster, PassingError
from dexaflow.executors.kubernetes.pods import Pod
from dexaflow.model.errors import UserError


class Api:
    """Gives its answers in order, and then keeps silent."""

    def __init__(self, token_file):
        self.answers, self.requests, self.token_file = [], [], token_file
        self.is_exhausted = asyncio.Event()
        token_file.write_text("first")
        config = lightkube.KubeConfig.from_one(
            cluster=models.Cluster(server="http://kubernetes.invalid"),
            user=models.User(token_file=str(token_file)),
        )
        transport = httpx2.MockTransport(self._answer)
        self.cluster = Cluster("ours", lightkube.AsyncClient(config, transport=transport))

    async def _answer(self, request):
        self.requests.append(request)
        if not self.answers:
            self.is_exhausted.set()
            await asyncio.Event().wait()
        answer = self.answers.pop(0)
        return await answer(request) if callable(answer) else answer

    async def watched(self, *answers):
        """The names of the pods that are there once the watch has had these."""
        self.answers += answers
        self.is_exhausted.clear()
        watching = asyncio.create_task(self.cluster.watch())
        await asyncio.wait_for(self.is_exhausted.wait(), 30)
        watching.cancel()
        return {pod.name for pod in self.cluster.pods.values() if not pod.is_gone}


@pytest.fixture
def api(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_RETRY_SECONDS", 0)
    return Api(tmp_path / "token")


def manifest(name, pod=None):
    notes = (pod or Pod(uuid4())).annotations
    return {"metadata": {"name": name, "annotations": notes, "resourceVersion": "8"}}


def listing(*manifests, more=""):
    metadata = {"resourceVersion": "7", "continue": more}
    return httpx2.Response(200, json={"metadata": metadata, "items": manifests})


def status(code):
    return {"kind": "Status", "code": code, "message": f"the reason for {code}"}


def refusal(code, **headers):
    return httpx2.Response(code, json=status(code), headers=headers)


def event(kind, subject):
    return httpx2.Response(200, text=json.dumps({"type": kind, "object": subject}) + "\n")


async def test_a_listing_is_read_page_by_page_and_watched_from_its_version(api):
    pages = listing(manifest("a"), more="next"), listing(manifest("b"))
    assert await api.watched(*pages) == {"a", "b"}
    first, second, watch = (request.url.params for request in api.requests)
    assert (first["limit"], second["continue"], watch["resourceVersion"]) == ("500", "next", "7")


@pytest.mark.parametrize(
    "mishap",
    [
        event("ERROR", status(410)),
        refusal(410),
        refusal(500),
        httpx2.Response(502, text="<html>a proxy's page</html>"),
        httpx2.Response(200, text='{"type": "MODIF'),
    ],
)
async def test_after_a_broken_watch_a_new_listing_tells_what_was_missed(api, mishap):
    kept = manifest("kept")
    answers = listing(kept, manifest("deleted")), mishap, listing(kept, manifest("added"))
    assert await api.watched(*answers) == {"kept", "added"}


async def test_half_a_listing_takes_no_pod_for_gone(api):
    first, second = manifest("a"), manifest("b")
    answers = listing(first, second), refusal(410), listing(first, more="next"), refusal(410)
    assert await api.watched(*answers) == {"a", "b"}


async def test_a_pod_with_our_label_and_strange_annotations_is_left_alone(api):
    stranger = manifest("stranger")
    stranger["metadata"]["annotations"]["dexaflow/agent-kind"] = "{"
    assert await api.watched(listing(stranger, manifest("ours"))) == {"ours"}


async def test_a_pod_that_is_being_created_is_not_gone_for_missing_from_a_listing(api):
    async def slowly(_):
        assert await api.watched(listing()) == {"new"}
        return httpx2.Response(201, json=manifest("new", pod))

    api.answers.append(slowly)
    await api.cluster.create(pod := Pod(uuid4(), "new"), manifest("new", pod))
    assert not pod.is_gone


@pytest.mark.parametrize(
    ("code", "may_pass"),
    [(400, False), (403, True), (409, True), (422, False), (429, True), (504, True)],
)
async def test_only_the_refusal_of_a_wrong_pod_is_final(api, code, may_pass):
    api.answers.append(refusal(code))
    with pytest.raises(UserError, match=f"the reason for {code}") as raised:
        await api.cluster.create(Pod(uuid4(), "new"), manifest("new"))
    assert isinstance(raised.value, PassingError) == may_pass
    assert not api.cluster.pods


async def test_nothing_is_asked_for_as_long_as_the_api_has_said(api):
    api.answers.append(refusal(429, **{"Retry-After": "600"}))
    for _ in range(2):
        with pytest.raises(PassingError):
            await api.cluster.delete(Pod(uuid4(), "old"))
    assert len(api.requests) == 1


async def test_a_rotated_token_is_taken_up(api):
    api.answers += httpx2.Response(200), refusal(401), refusal(404)
    await api.cluster.delete(pod := Pod(uuid4(), "old"))
    api.token_file.write_text("second")
    await api.cluster.delete(pod)
    assert (api.requests[-1].headers["Authorization"], pod.is_gone) == ("Bearer second", True)
