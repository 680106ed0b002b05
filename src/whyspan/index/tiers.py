"""Turns stored traces into the index's rows: their structure, what their content shows, or both in one pass."""

from collections.abc import Iterator, Sequence

from whyspan.graph.rows import add_trace
from whyspan.graph.tables import MAX_NS, ResentRow, Rows
from whyspan.index.columnar.structure import structure_of
from whyspan.index.parts import TABLES, PartWriter, ReadRow
from whyspan.index.progress import ProgressBar
from whyspan.index.reading import Copy, Visit, read_rounds, read_traces
from whyspan.index.records import add_records
from whyspan.otlp.records import join_records
from whyspan.otlp.span import Span

# Small, so that the rows become columns while they are still in the processor's cache.
_PENDING_SPANS = 1024


def add_structure(visits: Sequence[Visit], writer: PartWriter) -> None:
    for batch in read_rounds(visits):
        tables, left = structure_of(batch.spans)
        others = batch.visits_of(left) if left else []
        del batch  # Or it would still be held while a part is written, and the next is read.
        writer.add_tables(tables)
        del tables  # Likewise, once they are written.
        add_one_by_one(others, writer, content=False)


def add_one_by_one(visits: Sequence[Visit], writer: PartWriter, *, content: bool) -> None:
    """The structure and, if asked, the content in the same pass."""
    for copies, rows in _batches(visits, writer):
        if spans := add_records(_without_resent(copies, rows["resent"]), rows):
            add_trace(spans, rows, content=content)
            if content:
                rows["read"].append(ReadRow(spans[0].trace_id, len(spans)))
        del spans


def add_content(visits: Sequence[Visit], writer: PartWriter, progress: ProgressBar) -> None:
    for copies, rows in _batches(visits, writer):
        spans = join_records(_without_resent(copies, []))[0]
        add_trace(spans, rows, structure=False)
        rows["read"].append(ReadRow(spans[0].trace_id, len(spans)))
        progress.spans += len(spans)
        progress.advance(1)
        del spans
    writer.flush()


def _batches(visits: Sequence[Visit], writer: PartWriter) -> Iterator[tuple[list[Copy], Rows]]:
    """Each trace, and the rows to add to. They go to the writer every so often."""
    rows, pending = _empty_rows(), 0
    for copies in read_traces(visits):
        yield copies, rows
        pending += len(copies)
        copies.clear()  # Or a huge trace would still be held while the next is read.
        if pending >= _PENDING_SPANS:
            writer.add(rows)
            rows, pending = _empty_rows(), 0
    writer.add(rows)


def _empty_rows() -> Rows:
    return {table: [] for table in TABLES}


def _without_resent(copies: list[Copy], resent: list[ResentRow]) -> list[Span]:
    """Of a span sent twice, the copy that ended last is kept, then the first to arrive. Compaction chooses likewise."""
    spans = {span.span_id: span for span, _, _ in copies}
    if len(spans) < len(copies):
        spans.clear()
        for span, segment, row in sorted(copies, key=lambda copy: -copy[0].end_ns):
            if spans.setdefault(span.span_id, span) is not span:
                resent.append(ResentRow(*span.key, min(span.end_ns, MAX_NS), segment, row))
    return list(spans.values())
