"""A receiver to test against, in this process or as `whyspan serve`, and clients for it."""

import asyncio
import http.client
import re
import socket
import subprocess
import threading
import time
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import grpc
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from prometheus_client.parser import text_string_to_metric_families

from tests.support.commands import WHYSPAN
from whyspan.receiver.serving import Settings, serving

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
TRACE_SERVICE = "trace.v1.TraceService"
PATIENCE = 120


class Reply(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Client:
    def __init__(self, url, grpc_target=None):
        self.url, self.grpc_target = url, grpc_target
        self.port = urlsplit(url).port

    def connection(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def request(self, method, path, body=None, headers=None):
        connection = self.connection()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, body, content_type=PROTOBUF, headers=None, path="/v1/traces"):
        """A body that is an iterator goes chunked."""
        return self.request("POST", path, body, {"Content-Type": content_type, **(headers or {})})

    def export(self, body, service=TRACE_SERVICE, **options):
        with grpc.insecure_channel(self.grpc_target, [("grpc.enable_http_proxy", 0)]) as channel:
            call = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
            return ExportTraceServiceResponse.FromString(call(body, timeout=PATIENCE, **options))

    def metric(self, name, **labels):
        families = text_string_to_metric_families(self.get("/metrics").body.decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


@contextmanager
def receiver(store=".whyspan", **settings):
    """On a thread of this process, and on free ports. Upkeep needs `upkeep_rest`, and diagnosis `diagnose` too."""
    settings = {"http_port": 0, "grpc_port": 0, "upkeep_rest": 10_000, "diagnose": False, **settings}
    ready, stop = Future(), Future()
    location = store if str(store).startswith("s3://") else str(Path(store).absolute())

    async def run():
        try:
            async with serving(Settings(store=location, **settings)) as running:
                ready.set_result(running)
                await asyncio.wrap_future(stop)
        except Exception as error:
            ready.set_exception(error)

    thread = threading.Thread(target=asyncio.run, args=[run()], daemon=True)
    thread.start()
    running = ready.result(PATIENCE)
    try:
        yield Client(running.url, running.grpc_target)
    finally:
        stop.set_result(None)
        thread.join(PATIENCE)
        for worker in running.threads:
            if worker.is_alive():
                worker.join(PATIENCE)


class ServeProcess(Client):
    """`whyspan serve`, on free ports unless the arguments name others. Its standard error goes to `log`."""

    def __init__(self, *arguments, command=(WHYSPAN,), log="serve.log"):
        self.log = Path(log).absolute()
        line = [*command, "serve", "--http-port", "0", "--grpc-port", "0", *map(str, arguments)]
        with self.log.open("a") as errors:
            self.process = subprocess.Popen(line, stdout=subprocess.PIPE, stderr=errors, text=True)
        self.banner = ""
        while "Explorer" not in self.banner:
            self.banner += (more := self.process.stdout.readline())
            assert more, self.log.read_text()
        target = re.search(r"OTLP/gRPC +(\S+)", self.banner)
        super().__init__(re.search(r"Explorer +(\S+)/", self.banner)[1], target and target[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


def eventually(condition, seconds=PATIENCE, pause=0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
