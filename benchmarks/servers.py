"""whyspan's receiver and its peers, as processes on loopback. It reads /proc, so it needs Linux."""

import http.client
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
    pid: int = 0

    def post(self, bodies: Iterable[bytes]) -> None:
        pending, lock = iter(bodies), Lock()

        def send() -> None:
            while True:
                with lock:
                    body = next(pending, None)
                if body is None:
                    return
                while (status := self._request("POST", "/v1/traces", body)) in _RETRIED:
                    time.sleep(0.2)
                if status != 200:
                    raise RuntimeError(f"{self.command[0]} answered {status}")

        with ThreadPoolExecutor(self.senders) as pool:
            for sender in [pool.submit(send) for _ in range(self.senders)]:
                sender.result()

    def cpu_seconds(self) -> float:
        """Of all its processes, and of the children that they have waited for."""
        return sum(sum(map(int, stat[11:15])) for stat in self._processes()) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        return sum(int(stat[21]) for stat in self._processes()) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def is_up(self) -> bool:
        if not any(stat[0] != "Z" for stat in self._processes()):
            raise RuntimeError(f"{self.command[0]} has stopped")
        with suppress(OSError):
            return self._request("GET", self.health) == 200
        return False

    def _processes(self) -> Iterator[list[str]]:
        for path in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                stat = path.read_text().rpartition(")")[2].split()
                if int(stat[3]) == self.pid:
                    yield stat

    def _request(self, method: str, path: str, body: bytes | None = None) -> int:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=600)) as connection:
            connection.request(method, path, body, {"Content-Type": "application/x-protobuf", **self.headers})
            return connection.getresponse().status


def wait_until(condition: Callable[[], bool], seconds: float = 900) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up after {seconds:g} s")
        time.sleep(1)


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


def whyspan(store: Path) -> Server:
    port = _free_port()
    command = [WHYSPAN, "serve", "--store", str(store), "--http-port", str(port), "--grpc-port", "0"]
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


def spans_in(database: Path) -> int:
    """Both peers keep a table of this name."""
    with closing(sqlite3.connect(f"file:{database}?mode=ro", uri=True, timeout=60)) as connection:
        return int(connection.execute("SELECT count(*) FROM spans").fetchone()[0])


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])
