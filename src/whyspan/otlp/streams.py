"""Bytes that arrive in chunks, and the compression around them."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, cast

import zstandard

from whyspan.contract.errors import WhyspanError, first_line

CHUNK_BYTES = 1 << 16
MAX_RECORD_BYTES = 256 << 20
"""For what has to be in memory whole: a protobuf message, or one JSON string."""
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MAX_LAYERS = 3
# zstd expands up to 32,000 times, and its decompressor takes no limit on its output.
_ZSTD_STEP = 512


class Stream(io.RawIOBase):
    """A reader that can look ahead, also on a pipe."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks = iter(chunks)
        self._held = bytearray()
        self.position = 0

    def peek(self, size: int) -> bytes:
        while len(self._held) < size and (chunk := next(self._chunks, None)) is not None:
            self._held += chunk
        return bytes(memoryview(self._held)[:size])

    def read(self, size: int = -1) -> bytes:
        """Short only at the end."""
        data = self.peek(size if size >= 0 else MAX_RECORD_BYTES)
        del self._held[: len(data)]
        self.position += len(data)
        return data

    def readable(self) -> bool:
        return True

    def chunks(self, size: int = CHUNK_BYTES) -> Iterator[bytes]:
        return iter(lambda: self.read(size), b"")


def decompressed(stream: Stream, report: Callable[[str], None]) -> Stream:
    """Where the compressed data breaks off, the result ends, and `report` is told."""
    for _ in range(_MAX_LAYERS + 1):
        head = stream.peek(10)
        if head.startswith(b"\x1f\x8b"):
            name, chunks = "gzip", _chunks_of(gzip.GzipFile(fileobj=stream, mode="rb"))
        elif head.startswith(ZSTD_MAGIC) or head[1:4] == b"\x2a\x4d\x18":
            name, chunks = "zstd", unzstd(stream)
        elif head.startswith(b"BZh") and head[4:] == b"1AY&SY":
            name, chunks = "bzip2", _chunks_of(bz2.BZ2File(stream))
        elif head.startswith(b"\xfd7zXZ\0"):
            name, chunks = "xz", _chunks_of(lzma.LZMAFile(cast(IO[bytes], stream)))  # noqa: SIM115
        else:
            return stream
        stream = Stream(_until_damage(chunks, name, report))
    raise WhyspanError(f"it is compressed more than {_MAX_LAYERS} times over")


def _chunks_of(file: Any) -> Iterator[bytes]:
    return iter(lambda: file.read1(CHUNK_BYTES), b"")


def unzstd(stream: Stream | io.BytesIO) -> Iterator[bytes]:
    """The library's own stream reader would not say that the last frame is cut off."""
    decompressor, frame = zstandard.ZstdDecompressor(), None
    while data := stream.read(_ZSTD_STEP):
        while data:
            frame = frame or decompressor.decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError("it is cut off")


def _until_damage(chunks: Iterator[bytes], name: str, report: Callable[[str], None]) -> Iterator[bytes]:
    try:
        yield from chunks
    except EOFError:
        report(f"the end: the {name} data is cut off")
    except (OSError, zlib.error, lzma.LZMAError, zstandard.ZstdError) as error:
        report(f"the rest: the {name} data is damaged ({first_line(error)})")
