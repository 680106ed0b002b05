"""Trace files to batches of spans. The format is told from the content."""

import json
from collections.abc import Iterator
from pathlib import Path

from whyspan.contract.errors import WhyspanError
from whyspan.otlp.json import decode_request
from whyspan.otlp.protobuf import decode_protobuf
from whyspan.otlp.span import Batch


def read_file(path: str | Path) -> Iterator[Batch]:
    try:
        content = Path(path).read_bytes()
        if content.lstrip().startswith(b"{"):
            yield from _read_json(content.decode("utf-8", "replace"))
        else:
            yield decode_protobuf(content)
    except OSError as error:
        raise WhyspanError(f"cannot read {path}: {error.strerror}") from error
    except (WhyspanError, ValueError) as error:
        raise WhyspanError(f"cannot read {path}: {error}") from error


def _read_json(text: str) -> Iterator[Batch]:
    decoder = json.JSONDecoder()
    while text := text.lstrip():
        request, end = decoder.raw_decode(text)
        yield decode_request(request)
        text = text[end:]
