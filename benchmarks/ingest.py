"""From OTLP/HTTP until queryable, and until every derived edge is there: CPU, memory and disk.

`python -m benchmarks.ingest PEER STEPS CHATS` measures one peer; `measure_peer` runs that with no network.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from benchmarks import servers
from benchmarks.jaeger import measure_jaeger
from benchmarks.loading import WARM_UP_SPANS, Figures, load, size_of, spans_of
from benchmarks.workloads import requests
from whyspan.index.manifest import Manifest, index_version
from whyspan.index.views import open_graph
from whyspan.maintenance.tasks import compact
from whyspan.store.segments import Store

# Phoenix listens for gRPC on every interface, and no peer has any business with the network.
_ONLY_LOOPBACK = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def measure_parsing(workload: str, spans: int) -> Figures:
    bodies = list(requests(workload, spans))
    began = time.process_time()
    for body in bodies:
        TracesData.FromString(body)
    seconds = time.process_time() - began
    return {"spans_per_cpu_second": sum(len(spans_of(body)) for body in bodies) / seconds}


def measure_receiver(bodies: Iterable[bytes], location: Path) -> Figures:
    """Under "edges" are the figures until every derived edge is there. Leaves the store compacted, for the queries."""
    store = Store(location).create()

    def indexed(_: int, *, with_edges: bool = False) -> bool:
        manifest = Manifest.load(store.directory / "index" / index_version())
        is_current = manifest.segments.keys() == {segment.name for segment in store.snapshot()}
        return is_current and not (with_edges and manifest.unread)

    has_edges = partial(indexed, with_edges=True)
    # Diagnosing problems is work on top of both stages, which no peer does.
    receiver = servers.whyspan(location, "--no-diagnose")
    with tempfile.TemporaryDirectory() as scratch, servers.running(receiver, Path(scratch)) as server:
        load(server, requests("steps", WARM_UP_SPANS, seed=1), has_edges)
        figures = load(server, bodies, indexed, edges=has_edges)
    compact(location, grace=0)
    with open_graph(store).connection as connection:
        [(stored,)] = connection.sql("SELECT count(*) FROM steps").fetchall()
    if stored != figures["spans"] + WARM_UP_SPANS:
        raise RuntimeError(f"{figures['spans'] + WARM_UP_SPANS} spans were sent, and {stored} stored")
    return figures | {"disk_bytes": size_of(location) / stored, "index_bytes": size_of(location / "index") / stored}


def measure_peer(name: str, steps: int, chats: int) -> Figures:
    """Only the reason, under "absent", if it cannot be installed."""
    installer = [Path(__file__).with_name("install_peer.sh"), name]
    environment = os.environ | {"CI_CACHE": str(servers.PEERS_HOME)}
    if (done := subprocess.run(installer, env=environment, stderr=subprocess.PIPE, text=True)).returncode:
        print(done.stderr, file=sys.stderr)
        return {"absent": done.stderr.strip().rpartition("\n")[2]}
    command = [*_ONLY_LOOPBACK, sys.executable, "-m", "benchmarks.ingest", name, str(steps), str(chats)]
    return dict(json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout))


def _measure_on_sqlite(peer: Callable[[Path], servers.Server], steps: int, chats: int) -> Figures:
    figures: Figures = {}
    with tempfile.TemporaryDirectory() as scratch:
        database = Path(scratch, "peer.db")
        with servers.running(peer(database), Path(scratch)) as server:
            for seed, (workload, spans) in enumerate([("steps", WARM_UP_SPANS), ("steps", steps), ("chats", chats)]):
                before = servers.spans_in(database)
                figures[workload] = load(
                    server,
                    requests(workload, spans, seed=(seed + 2) % 3),
                    lambda sent, before=before: servers.spans_in(database) >= before + sent,
                )
    return figures


PEERS = {
    "jaeger": measure_jaeger,
    "mlflow": partial(_measure_on_sqlite, servers.mlflow),
    "phoenix": partial(_measure_on_sqlite, servers.phoenix),
}

if __name__ == "__main__":
    print(json.dumps(PEERS[sys.argv[1]](int(sys.argv[2]), int(sys.argv[3]))))
