"""How templates add up to a pod. That such pods run is for tests/cluster."""

from uuid import uuid4

import pytest

from dexaflow.executors.kubernetes.manifests import Manifests
from dexaflow.executors.kubernetes.options import Options, Withheld
from dexaflow.executors.kubernetes.pods import Pod
from dexaflow.executors.plane import Demand
from dexaflow.model.codebase import AgentKind
from dexaflow.model.errors import UserError
from dexaflow.model.pod_templates import Workers, for_agent, layered


def options(pod_template):
    return Options(
        name="server",
        image="server-image",
        agent_url="ws://server.invalid",
        withheld=Withheld(secret="keys", service_account="server", claim="storage"),
        slots=8,
        min_idle_workers=2,
        max_workers=4,
        idle_seconds=1,
        start_seconds=1,
        pod_template=pod_template,
    )


def spec_of(project, chart=None):
    demand = Demand(AgentKind("bundle"), "project-image", Workers(pod_template=project), 0)
    return Manifests(options(chart or {}), 60).of(Pod(uuid4(), "pod"), demand, "token")["spec"]


def test_a_later_template_replaces_what_has_the_same_name_and_adds_the_rest():
    from_secret = {"name": "A", "valueFrom": {"secretKeyRef": {"name": "other", "key": "a"}}}
    under = for_agent(env=[{"name": "A", "value": "1"}, {"name": "B", "value": "2"}], tty=True)
    over = for_agent(env=[from_secret], envFrom=[{"prefix": "X"}])
    assert layered(under, over, for_agent(envFrom=[{"prefix": "Y"}])) == for_agent(
        env=[from_secret, {"name": "B", "value": "2"}],
        tty=True,
        envFrom=[{"prefix": "X"}, {"prefix": "Y"}],
    )


def test_a_pod_has_a_kubernetes_token_only_if_it_names_a_service_account():
    assert not spec_of({})["automountServiceAccountToken"]
    assert spec_of({"spec": {"serviceAccountName": "own"}})["automountServiceAccountToken"]


def test_no_template_lets_tasks_run_as_root():
    (agent,) = spec_of(for_agent(securityContext={"runAsNonRoot": False}))["containers"]
    assert agent["securityContext"]["runAsNonRoot"]


@pytest.mark.parametrize(
    "spec",
    [
        {"serviceAccountName": "server"},
        {"volumes": [{"name": "v", "secret": {"secretName": "keys"}}]},
        {"volumes": [{"name": "v", "projected": {"sources": [{"secret": {"name": "keys"}}]}}]},
        {"volumes": [{"name": "v", "persistentVolumeClaim": {"claimName": "storage"}}]},
        {"containers": [{"name": "sidecar", "envFrom": [{"secretRef": {"name": "keys"}}]}]},
    ],
)
def test_only_the_chart_can_give_pods_what_is_the_servers(spec):
    assert spec.keys() <= spec_of({}, chart={"spec": spec}).keys()
    with pytest.raises(UserError, match="is the server's own"):
        spec_of({"spec": spec})


@pytest.mark.parametrize(
    ("workers", "sizes"),
    [(Workers(), (2, 4)), (Workers(min_idle_workers=6), (6, 6)), (Workers(max_workers=1), (1, 1))],
)
def test_a_projects_pool_size_beats_the_charts_other_bound(workers, sizes):
    assert options({}).pool_sizes_for(workers) == sizes
