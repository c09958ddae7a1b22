"""One real server on PostgreSQL, used through the real commands."""

import io
import json
import stat
import textwrap
import zipfile

import httpx2
import pytest

from dexaflow.deploy.bundle import MAX_PACKED_BYTES
from tests.support.lite import PASSWORD
from tests.support.server import SECRET_KEY, Author, Replica, cluster
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with cluster(folder, postgres.create_database(), AIRFLOW_VAR_OF_THE_HOST="1") as replicas:
        yield replicas.start()


@pytest.fixture
def author(server, tmp_path):
    return Author(tmp_path, dev=server)


def dag(dag_id, body="return 1", *, more="", schedule=None):
    return f"""\
import os, time
from airflow.sdk import DAG, Variable, task

with DAG({dag_id!r}, schedule={schedule!r}):
    @task
    def first():
{textwrap.indent(textwrap.dedent(body), " " * 8)}

    one = first()
{textwrap.indent(textwrap.dedent(more), " " * 4)}
"""


def waits_then_says(dag_id, gate, word):
    body = f"while not os.path.exists({str(gate)!r}): time.sleep(0.02)"
    return dag(dag_id, body, more=f"one >> task(task_id='says')(lambda: {word!r})()")


def result(server, run, task_id="first"):
    assert server.finish(run) == "success", server.log(run, task_id)
    return server.get(f"{run}/taskInstances/{task_id}/xcomEntries/return_value")["value"]


def result_of(server, dag_id):
    return result(server, server.trigger(dag_id))


def versions(server, project):
    return server.get(f"deployments/{project}")["versions"]


def test_the_tutorial_ends_with_a_dag_that_runs_on_the_server(server, tmp_path):
    author = Author(tmp_path)
    author.write({"dags/sales/dag.py": dag("sales", "print('hello'); return 42")})
    author.ok("target", "add", "dev", server.url)
    assert "dexaflow auth login --target dev" in author.refused("deploy", "sales")
    assert "wrong" in author.refused("auth", "login", input="not it\n")
    author.ok("auth", "login", "--password-stdin", input=PASSWORD + "\r\n")

    assert "+ task first" in author.ok("deploy", "sales")
    run = server.trigger("sales")
    assert result(server, run) == 42
    assert "hello" in server.log(run, "first")

    [credential] = (tmp_path / "author/credentials").iterdir()
    assert stat.S_IMODE(credential.stat().st_mode) == 0o600
    token = credential.read_text()
    author.ok("auth", "logout")
    assert "revoked" in author.refused("deploy", "sales", DEXAFLOW_TOKEN=token)


def test_a_plan_shows_what_would_change_and_changes_nothing(server, author):
    author.write({"dags/planned/dag.py": dag("planned", more="task(task_id='old')(lambda: 0)()")})
    author.ok("deploy", "planned")
    more = """
        one >> task(task_id='new')(lambda: 0)()
        one.operator.retries = 3
    """
    author.write(
        {
            "dags/planned/dag.py": dag(
                "planned", "Variable.get('rate')", more=more, schedule="@daily"
            ),
            "dags/planned/dexaflow.yaml": "connections: [warehouse]",
        }
    )
    shown = author.ok("deploy", "planned", "--plan")
    for line in (
        "- task old",
        "+ task new",
        "~ task first (retries)",
        "+ edge first → new",
        "+ schedule 0 0 * * *",
        "~ file dags/planned/dag.py",
        "the Connection warehouse is missing",
        "the Variable rate is missing",
    ):
        assert line in shown
    assert len(versions(server, "planned")) == 1
    assert server.get("dags/planned/tasks")["total_entries"] == 2


def test_status_and_an_unchanged_deploy_agree(server, author):
    author.write({"dags/steady/dag.py": dag("steady")})
    assert author.run("status").returncode == 1
    author.ok("deploy")
    assert "in step" in author.ok("status")
    assert "unchanged" in author.ok("deploy", "--paused")
    assert server.get("dags/steady")["is_paused"]
    assert len(versions(server, "steady")) == 1
    assert server.get("dags/steady/dagVersions")["total_entries"] == 1

    author.write({"shared.py": "RATE = 2"})
    assert author.run("status", "steady").returncode == 1
    assert author.run("status", "--target", "nowhere").returncode == 2


def test_if_one_project_does_not_load_there_none_is_deployed(server, author):
    author.write({"dags/left/dag.py": dag("left"), "dags/right/dag.py": dag("right")})
    author.ok("deploy", "--all")
    author.write(
        {
            "dags/left/dag.py": dag("left", "return 2"),
            "dags/right/dag.py": dag("right", more="import not_on_the_server"),
        }
    )
    said = author.refused("deploy", "--all")
    assert "not_on_the_server" in said
    assert str(server.home) not in said
    assert [result_of(server, "left"), result_of(server, "right")] == [1, 1]
    assert not server.import_errors()


def test_a_run_keeps_its_code_through_a_deploy_and_a_rollback_needs_no_source(
    server, author, tmp_path
):
    gate = tmp_path / "gate"
    author.write({"dags/kept/dag.py": waits_then_says("kept", gate, "old")})
    first_commit = author.commit()
    author.ok("deploy", "kept")
    under_way = server.trigger("kept")
    author.write({"dags/kept/dag.py": waits_then_says("kept", gate, "new")})
    author.ok("deploy", "kept")
    later = server.trigger("kept")
    gate.touch()
    assert [result(server, under_way, "says"), result(server, later, "says")] == ["old", "new"]

    elsewhere = {"cwd": tmp_path, "DEXAFLOW_TOKEN": server.token, "DEXAFLOW_TARGET": server.url}
    assert "--yes" in author.refused("rollback", "kept", **elsewhere)
    author.ok("rollback", "kept", "-y", **elsewhere)
    assert result(server, server.trigger("kept"), "says") == "old"
    assert "no earlier version" in author.refused("rollback", "kept", "-y")
    author.ok("rollback", "kept", "--to", "2", "-y")
    assert result(server, server.trigger("kept"), "says") == "new"

    entries = server.get("eventLogs", dag_id="kept", order_by="when")["event_logs"]
    audited = [
        (entry["event"], json.loads(entry["extra"])["commit"])
        for entry in entries
        if entry["event"] in ("deploy", "rollback")
    ]
    commits = [first_commit, f"{first_commit}-dirty"]
    assert audited == [(event, commit) for event in ("deploy", "rollback") for commit in commits]


def test_a_plain_repo_deploys_whole_and_its_generated_dags_stay_current(server, tmp_path):
    author = Author(tmp_path)
    author.root = tmp_path / "plain_repo"
    author.write(
        {
            "include/names.py": "PREFIX = 'made_'",
            "dags/factory.py": """
                from airflow.sdk import DAG, Variable, task
                from include.names import PREFIX

                for name in Variable.get("names", "a").split():
                    with DAG(PREFIX + name):
                        task(task_id="first")(lambda: open("include/names.py").read())()
            """,
        }
    )
    author.ok("deploy", "--target", server.url, DEXAFLOW_TOKEN=server.token)
    assert "PREFIX" in result_of(server, "made_a")
    server.send("POST", "variables", {"key": "names", "value": "b c"})
    eventually(lambda: {it for it in server.dag_ids() if "made_" in it} == {"made_b", "made_c"})
    assert "PREFIX" in result_of(server, "made_c")


def test_a_dag_id_moves_between_projects_only_when_both_are_named(server, author):
    author.write(
        {"dags/before/dag.py": dag("mover"), "dags/after/dag.py": dag("mover", "return 2")}
    )
    author.ok("deploy", "before")
    assert "--remove before" in author.refused("deploy", "after")
    assert "--yes" in author.refused("deploy", "after", "--remove", "before")
    author.ok("deploy", "after", "--remove", "before", "-y")
    assert result_of(server, "mover") == 2


def test_follow_ends_as_the_run_does(author):
    author.write({"dags/followed/dag.py": dag("followed", schedule="@yearly")})
    author.ok("deploy", "followed", "--trigger", "--follow")
    author.write({"dags/followed/dag.py": dag("followed", "raise ValueError")})
    assert author.run("deploy", "followed", "--follow").returncode == 2


def test_a_project_gets_only_the_secrets_that_it_lists_and_none_of_the_servers(server, author):
    for name in ("listed", "unlisted"):
        server.send("POST", "variables", {"key": name, "value": "there"})
        server.send("POST", "connections", {"connection_id": name, "conn_type": "http"})
    body = """
        from airflow.sdk import BaseHook
        def tried(action, *arguments):
            try:
                return bool(action(*arguments)) or True
            except Exception:
                return False
        names = ("listed", "unlisted", "of_the_host")
        tried(Variable.set, "unlisted", "changed")
        return {
            "variables": [name for name in names if tried(Variable.get, name)],
            "connections": [name for name in names if tried(BaseHook.get_connection, name)],
            "environ": repr(os.environ),
        }
    """
    lists = "variables: [listed]\nconnections: [listed]"
    author.write({"dags/limited/dag.py": dag("limited", body), "dags/limited/dexaflow.yaml": lists})
    author.ok("deploy", "limited")
    seen = result_of(server, "limited")
    assert (seen["variables"], seen["connections"]) == (["listed"], ["listed"])
    assert server.get("variables/unlisted")["value"] == "there"
    for secret in (SECRET_KEY, server.environ["DEXAFLOW_DATABASE_URL"], PASSWORD):
        assert secret not in seen["environ"]

    author.write({"dags/limited/dexaflow.yaml": ""})
    author.ok("deploy", "limited")
    assert result_of(server, "limited")["variables"] == ["listed", "unlisted", "of_the_host"]


@pytest.mark.slow
def test_dependencies_are_installed_on_the_server_at_their_locked_versions(server, author):
    def add_wheel(version):
        (author.root / "wheels").mkdir(exist_ok=True)
        with zipfile.ZipFile(author.root / f"wheels/tiny-{version}-py3-none-any.whl", "w") as wheel:
            info = f"tiny-{version}.dist-info"
            wheel.writestr("tiny.py", f"VERSION = {version!r}")
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}"
            )
            wheel.writestr(
                f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"
            )
            wheel.writestr(f"{info}/RECORD", "")

    author.write(
        {
            "dags/needy/dag.py": dag("needy", "import tiny; return tiny.VERSION"),
            "requirements.txt": "--no-index\n--find-links wheels\ntiny",
        }
    )
    add_wheel("1.0")
    assert "+ dependency tiny 1.0" in author.ok("deploy", "needy", "--plan")
    add_wheel("2.0")
    author.ok("deploy", "needy")
    assert result_of(server, "needy") == "1.0"


def test_a_bad_bundle_is_refused_and_the_current_version_stays(server, author):
    author.write({"dags/guarded/dag.py": dag("guarded")})
    [made] = author.json("deploy", "guarded")["deployments"]
    path = f"/api/v2/bundles/{made['bundle']}/content"
    sound = server.api.get(path).content

    def with_member(name, mode=stat.S_IFREG):
        packed = io.BytesIO(sound)
        with zipfile.ZipFile(packed, "a") as archive:
            member = zipfile.ZipInfo(name)
            member.external_attr = mode << 16
            archive.writestr(member, "../outside")
        return packed.getvalue()

    for bad, why in (
        (sound[:-30], "cut short"),
        (with_member("code/../../outside"), "inside its folder"),
        (with_member("code/link", stat.S_IFLNK), "link"),
        (with_member("code/extra.py"), "digest"),
    ):
        answer = server.api.put(path, content=bad)
        assert (answer.status_code, why in answer.json()["detail"]) == (400, True), answer.text
    megabytes = (bytes(1 << 20) for _ in range((MAX_PACKED_BYTES >> 20) + 1))
    assert server.api.put(path, content=megabytes).status_code == 413
    absent = {"releases": [{"project": "guarded", "bundle": "0" * 64}]}
    assert server.api.post("/api/v2/deployments", json=absent).status_code == 404

    assert server.api.get(path).content == sound
    assert versions(server, "guarded") == [made]
    assert result_of(server, "guarded") == 1


def test_a_compiled_bundle_deploys_without_its_workspace(server, author, tmp_path):
    author.write({"dags/packed/dag.py": dag("packed", "return 7")})
    file = tmp_path / "packed.dexaflow"
    author.ok("compile", "packed", "--file", file)
    (tmp_path / "cut.dexaflow").write_bytes(file.read_bytes()[:-1])
    elsewhere = {"cwd": tmp_path, "DEXAFLOW_TOKEN": server.token, "DEXAFLOW_TARGET": server.url}
    assert "cut short" in author.refused("deploy", "cut.dexaflow", **elsewhere)
    author.ok("deploy", file.name, **elsewhere)
    assert result_of(server, "packed") == 7
    author.ok("status", "packed")


def test_a_deploy_whose_plan_is_out_of_date_is_refused(server, author):
    for number in (1, 2):
        author.write({"dags/raced/dag.py": dag("raced", f"return {number}")})
        author.ok("deploy", "raced")
    stale = {"project": "raced", "bundle": versions(server, "raced")[1]["bundle"], "replaces": 1}
    assert server.api.post("/api/v2/deployments", json={"releases": [stale]}).status_code == 409
    assert len(versions(server, "raced")) == 2


NEEDS = {
    ("GET", "deployments"): "viewer",
    ("GET", "deployments/none"): "viewer",
    ("GET", "admin/health"): "viewer",
    ("POST", "deployments"): "deployer",
    ("GET", f"bundles/{'0' * 64}"): "deployer",
    ("GET", f"bundles/{'0' * 64}/content"): "deployer",
    ("PUT", f"bundles/{'0' * 64}/content"): "deployer",
    ("POST", "admin/drain"): "admin",
    ("POST", "admin/resume"): "admin",
}


def test_each_route_of_the_server_needs_its_role(server, author):
    from dexaflow.api.operations.deployments import deployment_routes
    from dexaflow.api.operations.replicas import replica_routes

    assert len(NEEDS) == len(
        deployment_routes(None, None).operations + replica_routes(None).operations
    )
    roles = [None, "viewer", "operator", "deployer", "admin"]
    for rank, role in enumerate(roles):
        headers = {}
        if role:
            author.ok("auth", "create-user", role, "--role", role)
            token = author.ok("auth", "create-token", "ci", "--user", role).strip()
            headers = {"Authorization": f"Bearer {token}"}
        with httpx2.Client(base_url=server.url, headers=headers, trust_env=False) as client:
            for (method, path), needed in NEEDS.items():
                is_refused = client.request(method, f"/api/v2/{path}").status_code in (401, 403)
                assert is_refused == (rank < roles.index(needed)), (role, method, path)

    [issued] = [it for it in author.json("auth", "tokens") if it["username"] == "admin"]
    author.ok("auth", "tokens", "--revoke", issued["id"])
    assert "revoked" in author.refused("admin", "health", DEXAFLOW_TOKEN_DEV=token)


def test_a_drained_server_starts_no_task_until_it_resumes(server, author, tmp_path):
    author.write({"dags/drained/dag.py": waits_then_says("drained", tmp_path / "gate", "done")})
    author.ok("deploy", "drained")
    run = server.trigger("drained")
    eventually(lambda: server.health()["running"])
    assert author.run("admin", "drain", "--timeout", "0").returncode == 3
    (tmp_path / "gate").touch()
    author.ok("admin", "drain")
    assert server.get(f"{run}/taskInstances/says")["state"] == "scheduled"
    assert "drained" in author.ok("admin", "health")
    author.ok("admin", "resume")
    assert result(server, run, "says") == "done"


@pytest.mark.slow
def test_promote_sends_the_same_bytes_to_another_server_which_keeps_them_over_a_restart(
    server, tmp_path
):
    with cluster(tmp_path / "prod", "") as replicas:
        prod = replicas.start()
        author = Author(tmp_path, dev=server, prod=prod)
        gate = tmp_path / "gate"
        author.write({"dags/promoted/dag.py": waits_then_says("promoted", gate, "tested")})
        commit = author.commit()
        author.ok("deploy", "promoted")
        author.write({"dags/promoted/dag.py": waits_then_says("promoted", gate, "edited")})
        [made] = author.json("promote", "promoted", "--from", "dev", "--to", "prod")["deployments"]
        path = f"/api/v2/bundles/{made['bundle']}/content"
        assert prod.api.get(path).content == server.api.get(path).content
        assert (made["action"], made["commit"]) == ("promote", commit)

        author.ok("admin", "drain", "--target", "prod")
        under_way = prod.trigger("promoted")
        author.ok("deploy", "promoted", "--target", "prod")
        assert prod.stop() == 0
        eventually(lambda: not prod.processes())
        prod.start()
        gate.touch()
        assert prod.get(f"{under_way}/taskInstances/first")["state"] == "scheduled"
        prod.send("POST", "admin/resume")
        assert result(prod, under_way, "says") == "tested"

        assert prod.stop() == 0
        prod.start().send("POST", f"{under_way}/clear", {"dry_run": False})
        assert result(prod, under_way, "says") == "tested"


@pytest.mark.parametrize(
    ("environ", "fix"),
    [
        ({"DEXAFLOW_SECRET_KEY": ""}, "DEXAFLOW_SECRET_KEY is not set"),
        ({}, "Run `dexaflow db migrate`"),
        ({"DEXAFLOW_DATABASE_URL": "mysql://me:hunter2@db/x"}, "postgresql://user"),
    ],
)
def test_it_refuses_to_start_and_says_what_to_do(postgres, tmp_path, environ, fix):
    usual = {"DEXAFLOW_SECRET_KEY": SECRET_KEY, "DEXAFLOW_DATABASE_URL": postgres.create_database()}
    done = Replica(tmp_path, tmp_path, environ=usual | environ).command("server", "--port", "0")
    assert (done.returncode, fix in done.stderr) == (1, True), done.stderr
    assert "hunter2" not in done.stderr
