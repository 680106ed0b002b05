"""whyspan's receiver and its peers, as processes on loopback. It reads /proc, so it needs Linux."""

import http.client
import json
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

WHYSPAN = str(Path(sys.executable).with_name("whyspan"))
PEERS_HOME = Path(os.environ.get("CI_CACHE") or Path.home() / ".cache" / "whyspan-ci")
_SENDERS = 4
_RETRIED = (429, 503)


@dataclass
class Server:
    command: list[str]
    port: int
    health: str
    environment: dict[str, str] = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=dict)
    senders: int = 1
    query_port: int = 0
    """Where it answers questions, if that is not where it takes spans."""
    pid: int = 0

    def post(self, bodies: Iterable[bytes]) -> None:
        pending, lock = iter(bodies), Lock()

        def send() -> None:
            while True:
                with lock:
                    body = next(pending, None)
                if body is None:
                    return
                while (status := request(self.port, "/v1/traces", body, self.headers)[0]) in _RETRIED:
                    time.sleep(0.2)
                if status != 200:
                    raise RuntimeError(f"{self.command[0]} answered {status}")

        with ThreadPoolExecutor(self.senders) as pool:
            for sender in [pool.submit(send) for _ in range(self.senders)]:
                sender.result()

    def cpu_seconds(self, *, alone: bool = False) -> float:
        """Of all its processes, and of the children that they have waited for; or of the first process alone."""
        ticks = sum(sum(map(int, stat[11 : 13 if alone else 15])) for stat in self._processes(alone))
        return ticks / os.sysconf("SC_CLK_TCK")

    def megabytes(self, *, alone: bool = False) -> float:
        """Resident. Its processes map the same libraries, so those pages count once."""
        own, mapped = 0, 0
        for stat in self._processes(alone):
            with suppress(OSError):
                resident, shared = map(int, Path("/proc", stat[-1], "statm").read_text().split()[1:3])
                own, mapped = own + resident - shared, max(mapped, shared)
        return (own + mapped) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def is_up(self) -> bool:
        if not any(stat[0] != "Z" for stat in self._processes()):
            raise RuntimeError(f"{self.command[0]} has stopped")
        with suppress(OSError):
            request(self.port, self.health)  # It may open its two ports one after the other.
            return request(self.query_port or self.port, self.health)[0] == 200
        return False

    def _processes(self, alone: bool = False) -> Iterator[list[str]]:
        """The fields of `stat`, and then the id, for its session and their descendants, which may have left it."""
        stats = {}
        for path in Path("/proc").glob(f"{self.pid if alone else '[0-9]*'}/stat"):
            with suppress(OSError):
                stats[int(path.parent.name)] = [*path.read_text().rpartition(")")[2].split(), path.parent.name]
        level = {pid for pid, stat in stats.items() if int(stat[3]) == self.pid}
        while level:
            yield from map(stats.pop, level)
            level = {pid for pid, stat in stats.items() if int(stat[1]) in level}


def request(
    port: int, path: str, body: bytes | None = None, headers: dict[str, str] | None = None
) -> tuple[int, bytes]:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
        method = "GET" if body is None else "POST"
        connection.request(method, path, body, {"Content-Type": "application/x-protobuf", **(headers or {})})
        response = connection.getresponse()
        return response.status, response.read()


def wait_until(condition: Callable[[], bool], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {seconds:g} s")
        time.sleep(0.2)


@contextmanager
def running(server: Server, directory: Path) -> Iterator[Server]:
    environment = os.environ | server.environment
    with (
        open(directory / "server.log", "wb") as log,
        subprocess.Popen(
            server.command, env=environment, cwd=directory, stdout=log, stderr=log, start_new_session=True
        ) as process,
    ):
        server.pid = process.pid
        try:
            wait_until(server.is_up)
            yield server
        except RuntimeError as error:
            raise RuntimeError(f"{error}\n{(directory / 'server.log').read_text()[-2000:]}") from error
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(60)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def whyspan(store: Path, *flags: str) -> Server:
    port = _free_port()
    command = [WHYSPAN, "serve", "--store", str(store), "--http-port", str(port), "--grpc-port", "0", *flags]
    return Server(command, port, "/healthz", senders=_SENDERS)


def mlflow(database: Path) -> Server:
    port = _free_port()
    command = [str(PEERS_HOME / "mlflow/bin/mlflow"), "server", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--workers", "1", "--backend-store-uri", f"sqlite:///{database}"]
    environment = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "DO_NOT_TRACK": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    return Server(command, port, "/health", environment, {"x-mlflow-experiment-id": "0"})


def phoenix(database: Path) -> Server:
    port = _free_port()
    environment = {
        "PHOENIX_TELEMETRY_ENABLED": "false",
        "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
        "PHOENIX_HOST": "127.0.0.1",
        "PHOENIX_PORT": str(port),
        "PHOENIX_WORKING_DIR": str(database.parent),
        "PHOENIX_SQL_DATABASE_URL": f"sqlite:///{database}",
    }
    return Server([str(PEERS_HOME / "phoenix/bin/phoenix"), "serve"], port, "/healthz", environment)


def jaeger(directory: Path) -> Server:
    """As in its own cmd/jaeger/config-badger.yaml, less the archive, the health check and its metrics."""
    port, query_port = _free_port(), _free_port()
    badger = {"directories": dict.fromkeys(("keys", "values"), str(directory / "badger")), "ephemeral": False}
    pipeline = {"receivers": ["otlp"], "processors": ["batch"], "exporters": ["jaeger_storage_exporter"]}
    settings = {
        "service": {
            "extensions": ["jaeger_storage", "jaeger_query"],
            "pipelines": {"traces": pipeline},
            "telemetry": {"metrics": {"level": "none"}, "traces": {"level": "none"}},
        },
        "extensions": {
            "jaeger_storage": {"backends": {"spans": {"badger": badger | {"ttl": {"spans": "48h"}}}}},
            "jaeger_query": {
                "storage": {"traces": "spans"},
                "http": {"endpoint": f"127.0.0.1:{query_port}"},
                "grpc": {"endpoint": f"127.0.0.1:{_free_port()}"},
                "enable_tracing": False,
            },
        },
        "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"127.0.0.1:{port}"}}}},
        "processors": {"batch": {}},
        "exporters": {"jaeger_storage_exporter": {"trace_storage": "spans"}},
    }
    (directory / "jaeger.yaml").write_text(json.dumps(settings))
    command = [str(PEERS_HOME / "jaeger-v1.75.0/jaeger"), "--config", str(directory / "jaeger.yaml")]
    environment = {"OTEL_TRACES_SAMPLER": "always_off", "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{port}"}
    return Server(command, port, "/api/v3/services", environment, query_port=query_port)


def spans_in(database: Path) -> int:
    """MLflow and Phoenix both keep a table of this name."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True, timeout=60)) as connection:
        return int(connection.execute("SELECT count(*) FROM spans").fetchone()[0])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
