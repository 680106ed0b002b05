import pytest

from tests.index.test_tiers import chats
from tests.support.receiver import eventually, receiver
from whyspan.contract.errors import WhyspanError
from whyspan.index import indexer
from whyspan.index.indexer import refresh_index
from whyspan.index.manifest import Manifest, index_version
from whyspan.otlp.encoding import encode_protobuf
from whyspan.receiver import content_workers
from whyspan.receiver.content_workers import ContentWorkers, read_due_content
from whyspan.store.segments import Store


@pytest.fixture(autouse=True)
def in_two_tiers(monkeypatch):
    monkeypatch.setattr(indexer, "ONE_PASS_BYTES", 0)


def indexed():
    return Manifest.load(Store(".whyspan").directory / "index" / index_version())


def test_a_large_trace_waits_in_case_it_grows(monkeypatch):
    spans, _ = chats(2)
    store = Store(".whyspan")
    store.append(spans[:-1])
    refresh_index(store)
    monkeypatch.setattr(content_workers, "_LARGE_SPANS", 3)
    for seconds, unread in ((1000, 1), (1e-9, 0)):
        monkeypatch.setattr(content_workers, "SECONDS_A_SPAN", seconds)
        read_due_content(store)
        assert indexed().unread == unread


def test_a_worker_that_fails_is_reported_and_not_started_again_at_once():
    refresh_index(store := Store(chats(1)[0].stored()))
    workers = ContentWorkers(store)
    workers.tend(may_start=False)
    assert not workers.are_busy
    workers.tend(may_start=True)
    workers._children[0].process.kill()
    workers._children[0].process.wait()
    with pytest.raises(WhyspanError, match="derives edges ended with status -9"):
        workers.tend(may_start=True)
    workers.tend(may_start=True)
    assert not workers.are_busy


@pytest.mark.live("a process for each worker")
def test_an_idle_receiver_derives_the_edges_unasked():
    with receiver(upkeep_rest=0.2) as client:
        client.post(encode_protobuf(chats(3)[0]))
        eventually(lambda: any(part.is_content for part in indexed().parts))
    assert (indexed().unread, len(indexed().paths("links"))) == (0, 1)
