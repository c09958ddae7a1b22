import pytest

from dexaflow.client.targets import Targets
from dexaflow.client.urls import server_url
from dexaflow.model.errors import UserError
from dexaflow.workspace.scaffold import create_workspace

DEV, PROD = "https://dev.example.com", "https://prod.example.com"


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("DEXAFLOW_HOME", str(tmp_path / "home"))


def test_the_first_is_the_default_and_the_files_comments_stay(tmp_path):
    create_workspace(root := tmp_path / "work", False)
    file = root / "dexaflow.workspace.yaml"
    comments = [line for line in file.read_text().splitlines() if line.startswith("#")]
    Targets(root).add("dev", DEV + "/")
    Targets(root / "dags").add("prod", PROD)
    assert Targets(root).find(None).url == DEV
    Targets(root).use("prod")
    assert Targets(root).find(None).url == PROD
    Targets(root).remove("prod")
    with pytest.raises(UserError, match="no default target"):
        Targets(root).find(None)
    Targets(root).remove("dev")
    assert [line for line in file.read_text().splitlines() if line.startswith("#")] == comments


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# only a comment",
        "targets:\n",
        "targets: {old: {url: 'https://old.example.com'}}",
        "{targets: {old: {url: 'https://old.example.com'}}}",
        "\ufefftargets:\r\n    old:\r\n        url: https://old.example.com  # ours\r\n"
        "defaults:\r\n  retries: 2",
    ],
)
@pytest.mark.parametrize("name", ["dev", "on", "1.10"])
def test_adding_keeps_what_the_file_had_however_it_is_written(tmp_path, text, name):
    (tmp_path / "dexaflow.workspace.yaml").write_bytes(text.encode())
    before = Targets(tmp_path).config
    Targets(tmp_path).add(name, DEV)
    after = Targets(tmp_path).config
    assert after.targets.pop(name).url == DEV
    assert (after.targets, after.defaults) == (before.targets, before.defaults)


def test_a_plain_repo_is_left_as_it_is(tmp_path):
    (tmp_path / "repo/dags").mkdir(parents=True)
    Targets(tmp_path / "repo").add("dev", DEV)
    assert Targets(tmp_path / "repo").find("dev").url == DEV
    assert [path.name for path in (tmp_path / "repo").iterdir()] == ["dags"]


def test_a_name_is_not_pointed_elsewhere_by_accident(tmp_path):
    Targets(tmp_path).add("dev", DEV)
    with pytest.raises(UserError, match="already"):
        Targets(tmp_path).add("dev", PROD)
    with pytest.raises(UserError, match='Did you mean "dev"'):
        Targets(tmp_path).find("deve")


@pytest.mark.parametrize(
    ("given", "url"),
    [
        ("HTTPS://Dev.Example.com:443/", DEV),
        ("https://dev.example.com:8443/flow/", f"{DEV}:8443/flow"),
        ("http://localhost:8080", "http://localhost:8080"),
        ("http://[::1]:8080", "http://[::1]:8080"),
    ],
)
def test_a_url_has_one_spelling(given, url):
    assert server_url(given) == url


@pytest.mark.parametrize(
    ("given", "why"),
    [
        ("http://dev.example.com", "unencrypted"),
        ("http://127.0.0.1.example.com", "unencrypted"),
        ("https://me:secret@dev.example.com", "no password"),
        ("dev.example.com", "not a server's URL"),
        ("https://dev.example.com:port", "not a server's URL"),
        ("https://dev example.com", "not a server's URL"),
        ("https://", "not a server's URL"),
    ],
)
def test_an_unsafe_or_malformed_url_is_refused(given, why):
    with pytest.raises(UserError, match=why):
        server_url(given)
