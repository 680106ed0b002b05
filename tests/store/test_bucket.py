import os
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pytest
from pyarrow import fs

import whyspan
from tests.store.test_forgetting import PRIVATE, chat
from tests.support.commands import cli, run_python
from tests.support.receiver import ServeProcess, eventually, receiver
from tests.support.s3 import BUCKET, READER_KEY, s3_server
from tests.support.spans import EPOCH_NS, Spans, link
from tests.support.stores import files_with, flip_byte, ids_of, stored_ids, traces
from whyspan.index import indexer, sharing
from whyspan.index.content import ContentReader
from whyspan.index.indexer import refresh_index
from whyspan.index.manifest import Manifest, Part
from whyspan.index.purging import request_purge
from whyspan.index.reading import read_traces
from whyspan.index.sharing import publishing_turn
from whyspan.maintenance.tasks import compact, prune
from whyspan.otlp.encoding import encode_protobuf
from whyspan.receiver.content_workers import read_due_content
from whyspan.store import bucket
from whyspan.store.checksums import sealed_name
from whyspan.store.compaction import maintenance_lock
from whyspan.store.segments import Store

live = pytest.mark.live("SeaweedFS")


@pytest.fixture(scope="module")
def s3(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as (environment, connect), pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        for name, value in environment.items():
            patch.setenv(name, value)
        yield connect()


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """Switches to a cache of its own, as another machine would have."""

    def switch(name):
        monkeypatch.setenv("WHYSPAN_CACHE", str(tmp_path / name))

    switch("first")
    return switch


@pytest.fixture
def url(s3, machine, tmp_path):
    return f"s3://{BUCKET}/{tmp_path.name}"


def objects(s3, url, folder):
    listed = s3.get_file_info(fs.FileSelector(f"{url.removeprefix('s3://')}/{folder}", allow_not_found=True))
    return sorted(entry.path for entry in listed)


def objects_with(text, s3, url):
    copy = tempfile.mkdtemp(dir=".")
    fs.copy_files(url.removeprefix("s3://"), os.path.abspath(copy), source_filesystem=s3)
    return files_with(text, copy)


def take_turn(url, **options):
    with publishing_turn(Store(url), **options) as mine:
        assert mine
        return refresh_index(Store(url))[1]


@pytest.fixture
def indexed(monkeypatch):
    """The id of each span that any machine in this process indexes, as often as it does."""
    ids, index = [], indexer._index

    def counting(visits, *arguments):
        ids.extend(span.span_id for copies in read_traces(visits) for span, *_ in copies)
        index(visits, *arguments)

    monkeypatch.setattr(indexer, "_index", counting)
    return ids


@live
def test_machines_share_a_store_through_merges_and_pruning(s3, url, machine):
    old, new = traces(0), traces(100)
    new[0].links.append(link(old[0], "input"))
    Store(url).append(old)
    Store(url).append(new[:2])
    assert stored_ids(url) == ids_of(old, new[:2])

    machine("second")
    Store(url).append(new[1:])
    assert compact(url, grace=0).merged == 3
    assert len(objects(s3, url, "segments")) == 1

    machine("first")
    assert stored_ids(url) == ids_of(old, new)
    assert len(os.listdir(Store(url).directory / "segments")) == 1
    assert prune(datetime.fromtimestamp(EPOCH_NS / 1e9 + 50, UTC), url).traces == 1

    machine("second")
    assert stored_ids(url) == ids_of(new)
    assert cli("check", "--store", url, "--final", "--json").json["findings"] == []


@live
def test_several_receivers_write_one_store_at_once(url, machine):
    # The spans of each trace are dealt out among the receivers, and the root goes to all of them.
    batches = [traces(seed, size=4) for seed in range(20)]

    def send(number, server):
        for spans in batches:
            assert server.post(encode_protobuf([spans[0], spans[1 + number]])).status == 200
        server.kill()

    with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
        servers = []
        for number in range(3):
            machine(f"receiver-{number}")
            servers.append(stack.enter_context(ServeProcess("--store", url)))
        machine("reader")
        sending = [pool.submit(send, *item) for item in enumerate(servers)]
        while not all(sender.done() for sender in sending):
            seen = stored_ids(url)
            assert len(seen) == len(set(seen))
        for sender in sending:
            sender.result()

    assert stored_ids(url) == ids_of(*batches)
    assert cli("check", "--store", url, "--final", "--json").json["findings"] == []


@live
def test_an_exporter_still_writes_while_its_process_exits(url):
    source = f"""
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        import whyspan

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(whyspan.StoreExporter({url!r}), schedule_delay_millis=600_000))
        provider.get_tracer("app").start_span("the last").end()
    """
    assert run_python(source).err == ""
    assert len(stored_ids(url)) == 1


@live
def test_a_damaged_copy_is_fetched_again_and_a_damaged_object_is_set_aside(s3, url, machine):
    for seed in range(2):
        Store(url).append(traces(seed))
    flip_byte(Store(url).snapshot()[0].path)
    assert stored_ids(url) == ids_of(traces(0), traces(1))

    with s3.open_output_stream(objects(s3, url, "segments")[1]) as sink:
        sink.write(b"overwritten")
    machine("second")
    assert stored_ids(url) == ids_of(traces(0))
    assert len(objects(s3, url, "damaged")) == 1
    machine("first")
    assert [f["code"] for f in cli("check", "--store", url, "--json").json["findings"]] == ["damaged_segment"]


@live
def test_one_machine_at_a_time_maintains_and_a_dead_one_is_not_waited_for(s3, url, monkeypatch):
    store = Store(url).create()
    with maintenance_lock(store), pytest.raises(TimeoutError), maintenance_lock(Store(url), wait=False):
        pass
    with s3.open_output_stream(f"{url.removeprefix('s3://')}/leases/0-killed") as sink:
        sink.write(b"held")
    monkeypatch.setattr(bucket, "LEASE_SECONDS", 1.0)
    with maintenance_lock(store):
        assert not any("killed" in path for path in objects(s3, url, "leases"))


@live
def test_a_wrong_prefix_bucket_or_key_is_one_line(url, monkeypatch):
    assert "no store at" in cli("check", "--store", url).err
    assert "no store at" in cli("check", "--store", "s3://absent/x").err
    Store(url).create()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    result = cli("check", "--store", url)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert "ACCESS_DENIED" in result.err


@pytest.mark.parametrize("location", ["s3://", "s3://key:hunter2@bucket/x", "s3://bucket/x?region=y"])
def test_a_url_holds_only_a_bucket_and_a_prefix(location):
    result = cli("check", "--store", location)
    assert result.status == 2
    assert "s3://BUCKET/PREFIX" in result.err
    assert "hunter2" not in result.err


@live
def test_forgetting_clears_the_bucket_and_every_machines_cache(s3, url, machine):
    chat(hers := Spans(1), "mirela", PRIVATE)
    Store(url).append([hers[0], *(others := traces(2))])
    Store(url).append(hers[1:])
    compact(url)
    whyspan.problems(url, min_runs=1)
    assert "problems.sqlite" in files_with(PRIVATE, "first")
    assert any("nodes" in name for name in objects_with("mirela", s3, url))

    machine("second")
    assert cli("forget", "--user", "mirela", "--yes", "--store", url).status == 0
    assert any("nodes" in name for name in objects_with("root 2", s3, url))
    assert objects_with("mirela", s3, url) == objects_with(PRIVATE, s3, url) == files_with(PRIVATE, "second") == []

    machine("first")
    assert stored_ids(url) == ids_of(others)
    assert files_with(PRIVATE, "first") == []


@live
def test_receivers_index_each_span_once_and_a_reader_only_what_is_left(s3, url, machine, indexed, monkeypatch):
    batches = [traces(seed) for seed in range(5)]
    with ExitStack() as stack:
        servers = []
        for number in range(2):
            machine(f"receiver-{number}")
            servers.append(stack.enter_context(receiver(url, upkeep_rest=0.1 + number / 30)))
        for number, spans in enumerate(batches[:-1]):
            assert servers[number % 2].post(encode_protobuf(spans)).status == 200
            eventually(lambda: spans[0].span_id in indexed)  # noqa: B023
        eventually(lambda: [len(Manifest.load(path).segments) for path in Path().glob("rec*/*/index/*/")] == [4, 4])
        assert [server.metric("whyspan_upkeep_failures_total") for server in servers] == [0, 0]

    Store(url).append(batches[-1])
    machine("reader")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", READER_KEY)
    with pytest.raises(OSError, match="ACCESS_DENIED"):
        Store(url).append(traces(9))
    assert stored_ids(url) == ids_of(*batches)
    assert sorted(indexed) == ids_of(*batches)


@live
def test_a_machine_without_the_turn_adopts_and_publishes_nothing(s3, url, machine, monkeypatch):
    Store(url).append(traces(0))
    first = take_turn(url)
    published = objects(s3, url, sharing.FOLDER)
    Store(url).files.touch(f"{sharing.LEASES}/0-killed")
    Store(url).append(traces(1))

    machine("second")
    with publishing_turn(Store(url)) as mine, maintenance_lock(Store(url), wait=False):
        assert not mine
        assert Manifest.load(Store(url).directory / "index" / first.directory.name).parts == first.parts
        assert stored_ids(url) == ids_of(traces(0), traces(1))
    assert objects(s3, url, sharing.FOLDER) == published

    monkeypatch.setattr(bucket, "LEASE_SECONDS", 1.0)
    take_turn(url, wait=True)
    assert set(objects(s3, url, sharing.FOLDER)) > set(published)


@live
def test_an_index_is_adopted_once_and_not_if_it_is_behind(url, machine, indexed):
    Store(url).append(traces(0))
    take_turn(url)
    machine("second")
    for seed in (1, 2):
        Store(url).append(traces(seed))
        manifest = refresh_index(Store(url))[1]
    assert sorted(indexed) == ids_of(*map(traces, range(3)))

    # Other files for the same segments reach the other machine, and are not undone by what is published.
    take_turn(url)
    manifest.parts.append(Part(0, {"other": (name := sealed_name("0.other", zlib.crc32(b"more")))}))
    (manifest.directory / name).write_bytes(b"more")
    manifest.save()
    take_turn(url)
    machine("first")
    assert name in take_turn(url).file_names()
    assert len(indexed) == 9


@live
@pytest.mark.parametrize("fault", ["no manifest", "bad manifest", "no file", "bad file", "outside"])
def test_a_published_index_that_is_not_whole_is_ignored_and_replaced(url, machine, indexed, fault):
    (store := Store(url)).append(traces(0))
    manifest = take_turn(url)
    word = "nodes" if "file" in fault else "manifest"
    [name] = [f"{sharing.FOLDER}/{name}" for name in store.files.names(sharing.FOLDER) if word in name]
    content = store.files.read(name)[:-1]
    store.files.delete(name)
    if fault == "outside":
        manifest.parts[0].files["nodes"] = f"../../segments/{store.snapshot()[0].name}"
        content = manifest.encode()
    if not fault.startswith("no"):
        with store.files.publish(name) as file:
            file.write(content)

    machine("second")
    take_turn(url)
    machine("third")
    assert stored_ids(url) == ids_of(traces(0))
    assert len(indexed) == 2 * len(traces(0))


@live
def test_pruned_traces_leave_every_published_index(s3, url, machine, monkeypatch):
    Store(url).append([*traces(0), *traces(100)])
    with monkeypatch.context() as patch:
        for module in (indexer, sharing):
            patch.setattr(module, "index_version", lambda: "1-other")
        take_turn(url)
    take_turn(url)
    assert sum("manifest" in path for path in objects(s3, url, sharing.FOLDER)) == 2
    with_it = {name for name in objects_with("root 0", s3, url) if not name.startswith("1-other")}

    machine("second")
    assert prune(datetime.fromtimestamp(EPOCH_NS / 1e9 + 50, UTC), url).traces == 1
    assert set(objects_with("root 0", s3, url)) == with_it
    compact(url, grace=0)
    assert objects_with("root 0", s3, url) == []


@live
def test_an_index_from_before_a_forget_is_never_adopted_or_published(s3, url, machine, indexed):
    Store(url).append(traces(0))
    take_turn(url)
    before = objects(s3, url, sharing.FOLDER)
    # As a release does that knows of no published index.
    request_purge(Store(url))
    with publishing_turn(Store(url)):
        pass
    assert objects(s3, url, sharing.FOLDER) == before

    machine("second")
    take_turn(url)
    assert len(indexed) == 2 * len(traces(0))
    assert set(before).isdisjoint(objects(s3, url, sharing.FOLDER))


@live
def test_content_that_one_machine_has_read_is_not_read_again(url, machine, monkeypatch):
    monkeypatch.setattr(indexer, "ONE_PASS_BYTES", 0)
    Store(url).append(traces(0))
    take_turn(url)
    machine("second")
    assert take_turn(url).unread == 1
    read_due_content(Store(url))

    machine("first")
    monkeypatch.delattr(ContentReader, "derive")
    read_due_content(Store(url))
    assert refresh_index(Store(url))[1].unread == 0


@pytest.mark.live("Spark and SeaweedFS")
def test_an_executor_of_spark_reads_from_s3_and_keeps_no_copy(url, tmp_path):
    from whyspan.engines.spark import executors

    spans, store = Spans(), Store(url)
    spans.add("child", spans.add("root"))
    store.append(spans)
    [name] = store.files.names("segments")
    assert executors.replaced_by(url, name) == frozenset()
    [rows] = executors.index_traces(["nodes"], executors.read_segments(url, [pa.record_batch({"name": [name]})]))
    assert sorted(node["name"] for node in rows["nodes"].to_pylist()) == ["child", "root"]
    assert not list(tmp_path.rglob("*.parquet"))
