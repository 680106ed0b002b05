"""A real S3 server on loopback."""

import json
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

from pyarrow import fs

from tests.support.needs import cached

BUCKET = "spans"
READER_KEY = "reader-key"
"""It has the same secret, and may not write."""
_KEY, _SECRET, _REGION = "test-key", "test-secret", "us-east-1"
_PORTS = [f"-{server}.port{kind}" for server in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def s3_server(directory):
    """Yields the environment that a client needs, and a function to call once that is set, which gives a client."""
    ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
    identity = {"name": "test", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}], "actions": ["Admin"]}
    reader = {
        "name": "reader",
        "credentials": [{"accessKey": READER_KEY, "secretKey": _SECRET}],
        "actions": ["Read", "List"],
    }
    (directory / "s3.json").write_text(json.dumps({"identities": [identity, reader]}))
    command = [
        *(cached("seaweedfs/bin/weed"), "server", "-s3", f"-dir={directory}", f"-s3.config={directory / 's3.json'}"),
        *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
        *("-master.telemetry=false", f"-master.telemetry.url=http://127.0.0.1:{ports['-master.port']}/"),
        *("-master.volumeSizeLimitMB=64", "-volume.max=32", "-volume.minFreeSpace=0", "-master.peers=none"),
        *(f"{flag}={port}" for flag, port in ports.items()),
    ]
    environment = {
        "AWS_ACCESS_KEY_ID": _KEY,
        "AWS_SECRET_ACCESS_KEY": _SECRET,
        "AWS_REGION": _REGION,
        "AWS_ENDPOINT_URL_S3": f"http://127.0.0.1:{ports['-s3.port']}",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    with (
        open(directory / "log", "wb") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=directory) as server,
    ):
        try:
            yield environment, lambda: _client(environment["AWS_ENDPOINT_URL_S3"], server, directory / "log")
        finally:
            server.kill()


def _client(endpoint, server, log):
    """Waits until the server takes a write."""
    client = fs.S3FileSystem(
        access_key=_KEY, secret_key=_SECRET, region=_REGION, endpoint_override=endpoint, allow_bucket_creation=True
    )
    deadline = time.monotonic() + 120
    while True:
        try:
            client.create_dir(BUCKET)
            with client.open_output_stream(f"{BUCKET}/ready") as sink:
                sink.write(bytes(1 << 20))  # A small object would not need a volume.
            return client
        except OSError:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.3)
