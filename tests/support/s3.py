"""A real S3-compatible server on loopback: SeaweedFS, whose `weed` must be on the PATH."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress

import httpx2
from obstore.store import S3Store

from tests.support.ports import free_port
from tests.support.waiting import eventually

BUCKET = "dexaflow"


@contextmanager
def throwaway_s3(folder):
    """Gives the environment variables with which fsspec reaches its bucket."""
    weed = shutil.which("weed")
    assert weed, "Install SeaweedFS: `micromamba create -p DIR -c conda-forge seaweedfs`."
    key, secret = "test", os.urandom(16).hex()
    credentials = [{"accessKey": key, "secretKey": secret}]
    identity = {
        "name": key,
        "credentials": credentials,
        "actions": ["Admin", "Read", "Write", "List"],
    }
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    command = [weed, "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}"]
    command += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.volumeSizeLimitMB=16",
        "-volume.max=64",
    ]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['s3.port']}"
    login = {"access_key_id": key, "secret_access_key": secret, "endpoint": endpoint}
    bucket = S3Store(
        BUCKET, **login, client_options={"allow_http": True}, retry_config={"max_retries": 0}
    )

    def takes_writes():
        assert server.poll() is None, (folder / "weed.log").read_text()
        with suppress(Exception):
            # A bucket is a folder of its filer.
            httpx2.post(
                f"http://127.0.0.1:{ports['filer.port']}/buckets/{BUCKET}/", trust_env=False
            )
            bucket.put("ready", b".")
            return True

    with (folder / "weed.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        eventually(takes_writes)
        yield {
            "AWS_ACCESS_KEY_ID": key,
            "AWS_SECRET_ACCESS_KEY": secret,
            "AWS_ENDPOINT_URL": endpoint,
        }
    finally:
        server.kill()
        server.wait()
