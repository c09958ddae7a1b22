"""Where an image goes, and real registries that ask for a password or for a token."""

import base64
import json
import os
import subprocess
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt
import pytest

from tests.cluster.lab import REGISTRY, call
from tests.support.ports import free_port
from tests.support.waiting import eventually

pytestmark = pytest.mark.cluster

USERS = "ci:$2b$04$3lFQCOXgp3vHb3RJM6F4x.1J7N35v3Po6iTnJT4iT2zIumW5KeIW2\n"
LOGIN, WRONG_LOGIN = (base64.b64encode(it).decode() for it in (b"ci:sesame", b"ci:barley"))


@contextmanager
def registry(folder, auth):
    address = f"127.0.0.1:{free_port()}"
    storage = {"filesystem": {"rootdirectory": str(folder / "blobs")}}
    config = {"version": "0.1", "http": {"addr": address}, "storage": storage, "auth": auth}
    (file := folder / "registry.yaml").write_text(json.dumps(config))
    with (log := folder / "log").open("w") as output:
        process = subprocess.Popen(["docker-registry", "serve", file], stdout=output, stderr=output)
    try:
        eventually(lambda: "listening on" in log.read_text())
        yield address
    finally:
        process.kill()
        process.wait()


@contextmanager
def token_service(folder):
    """As at the big registries, a token allows only what was asked for, and anyone may read."""
    key, certificate = folder / "key.pem", folder / "certificate.pem"
    new = ("-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=tokens")
    call("openssl", "req", *new, "-keyout", key, "-out", certificate)
    chain = ["".join(certificate.read_text().splitlines()[1:-1])]

    class Tokens(BaseHTTPRequestHandler):
        def do_GET(self):
            kind, name, actions = parse_qs(urlsplit(self.path).query)["scope"][0].split(":")
            is_known = self.headers["Authorization"] == f"Basic {LOGIN}"
            allowed = actions.split(",") if is_known else ["pull"]
            claims = {"iss": "lab", "aud": "lab", "exp": int(time.time()) + 600}
            claims["access"] = [{"type": kind, "name": name, "actions": allowed}]
            token = jwt.encode(claims, key.read_text(), "RS256", {"x5c": chain})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"token": token}).encode())

    with HTTPServer(("127.0.0.1", 0), Tokens) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        realm = f"http://127.0.0.1:{server.server_port}"
        yield {
            "realm": realm,
            "service": "lab",
            "issuer": "lab",
            "rootcertbundle": str(certificate),
        }
        server.shutdown()


def docker_config(folder, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return {"DOCKER_CONFIG": str(folder)}


def test_a_push_uses_the_password_that_docker_has_stored(builder, tmp_path):
    (users := tmp_path / "users").write_text(USERS)
    with registry(tmp_path, {"htpasswd": {"realm": "lab", "path": str(users)}}) as address:
        push = ("push", "--registry", address)
        for auths in ({}, {address: {"auth": WRONG_LOGIN}}):
            refusal = builder.refused(*push, **docker_config(tmp_path, auths=auths))
            assert f"docker login {address}" in refusal
        login = docker_config(tmp_path, auths={f"https://{address}/v1/": {"auth": LOGIN}})
        assert builder.ok(*push, **login).startswith(f"{address}/parcels@sha256:")
    assert "Cannot reach the registry" in builder.refused(*push, **login)


def test_a_push_gets_tokens_with_the_password_of_a_credential_helper(builder, tmp_path):
    helper = tmp_path / "docker-credential-lab"
    helper.write_text("""#!/bin/sh\necho '{"Username": "ci", "Secret": "sesame"}'""")
    helper.chmod(0o755)
    with token_service(tmp_path) as tokens, registry(tmp_path, {"token": tokens}) as address:
        push = ("push", "--registry", address)
        assert "docker login" in builder.refused(*push, **docker_config(tmp_path, auths={}))
        login = docker_config(tmp_path, credHelpers={address: "lab"})
        assert "docker-credential-lab" in builder.refused(*push, **login)
        image = builder.ok(*push, **login, PATH=f"{tmp_path}:{os.environ['PATH']}").strip()
    assert any((tmp_path / "blobs").rglob(f"_manifests/revisions/sha256/{image[-64:]}"))


def test_a_project_may_choose_its_registry_and_its_images_name(builder):
    config = {"registry": {"url": f"{REGISTRY}/shipping", "image_name": "nightly/labels"}}
    builder.write({"dags/parcels/dexaflow.yaml": json.dumps(config)})
    digest = builder.ok("build").strip()

    pushed = builder.ok("push").strip()

    assert pushed == f"{REGISTRY}/shipping/nightly/labels@{digest}"
    assert "PASS" in call("crane", "validate", "--fast", "--remote", pushed)
