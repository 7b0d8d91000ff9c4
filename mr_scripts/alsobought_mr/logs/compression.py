"""A file's bytes with its compression undone, a piece at a time."""

import bz2
import gzip
import io
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from alsobought_mr.errors import Refusal

Pieces = Iterator[bytes]
Decoder = Callable[[IO[bytes]], Pieces]

PIECE = 1 << 20
BLOCK_LIMIT = 64 << 20
"""Hadoop's blocks hold a megabyte or less by default. A length past this limit is damage."""


def _library(opener: Callable[..., IO[bytes] | io.BufferedIOBase], file: IO[bytes]) -> Pieces:
    with opener(file) as stream:
        yield from iter(partial(stream.read, PIECE), b"")


def _arrow(codec: str, file: IO[bytes]) -> Pieces:
    import pyarrow as pa  # It is slow to import.

    return _library(partial(pa.CompressedInputStream, compression=codec), file)


def _hadoop_blocks(codec: str, file: IO[bytes]) -> Pieces:
    """Each block is its plain length and then compressed parts, each of which follows its own length."""
    import cramjam

    inflate = cramjam.snappy.decompress_raw_into if codec == "snappy" else cramjam.lz4.decompress_block_into
    while start := file.read(1):
        left = checked_length(int.from_bytes(start + read_exactly(file, 3)))
        plain = bytearray(left)
        while left:
            size = inflate(read_exactly(file, int.from_bytes(read_exactly(file, 4))), plain)
            if not 0 < size <= left:
                raise ValueError("a block is not of its stated length")
            left -= size
            yield bytes(plain[:size])


CODECS: dict[str, Decoder] = {
    "gzip": partial(_library, gzip.open),
    "bzip2": partial(_library, bz2.open),
    "xz": partial(_library, lzma.open),
    "deflate": partial(_arrow, "gzip"),  # Arrow's reader of gzip takes zlib's header too.
    "zstd": partial(_arrow, "zstd"),
    "LZ4 frames": partial(_arrow, "lz4"),
    "Snappy": partial(_hadoop_blocks, "snappy"),
    "LZ4": partial(_hadoop_blocks, "lz4"),
}
_MAGIC = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d" % level: "bzip2" for level in range(1, 10)},
    b"\xfd7zXZ": "xz",
    b"x\x9c": "deflate",
    b"x\xda": "deflate",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "LZ4 frames",
}
_ENDINGS = {(".snappy", b"\0"): "Snappy", (".lz4", b"\0"): "LZ4", (".deflate", b"x"): "deflate"}
"""These files have no sure mark of their own, so Hadoop itself knows them by their names."""


def codec_of(path: Path, name: str) -> str | None:
    with path.open("rb") as file:
        start = file.read(8)
    by_name = _ENDINGS.get((PurePath(name).suffix.lower(), start[:1]))
    return next((codec for magic, codec in _MAGIC.items() if start.startswith(magic)), by_name)


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[io.BufferedReader]:
    codec = codec_of(path, name)
    with path.open("rb") as file:
        yield decoded(file, CODECS[codec], f"{codec} data") if codec else file


def decoded(file: IO[bytes], decoder: Decoder, what: str) -> io.BufferedReader:
    """What the decoder makes of the file, as a stream. `what` names the format in a refusal."""
    return io.BufferedReader(_Stream(decoder(file), what))


class _Stream(io.RawIOBase):
    def __init__(self, pieces: Pieces, what: str) -> None:
        self.pieces, self.what, self.rest = filter(None, pieces), what, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        if not self.rest:
            with refusing_damage(self.what):
                self.rest = memoryview(next(self.pieces, b""))
        size = min(len(buffer), len(self.rest))
        buffer[:size], self.rest = self.rest[:size], self.rest[size:]
        return size


@contextmanager
def refusing_damage(what: str) -> Iterator[None]:
    """The libraries raise errors of every kind for damaged data. Only the system's have a number."""
    try:
        yield
    except Exception as error:
        if isinstance(error, Refusal | ImportError) or getattr(error, "errno", None):
            raise
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:120]
        raise Refusal(
            f"the {what} is truncated or damaged ({cause}). Copy it again once it is complete."
        ) from None


def read_exactly(file: IO[bytes], size: int) -> bytes:
    if len(data := file.read(checked_length(size))) < size:
        raise EOFError("it ends in the middle of a block")
    return data


def checked_length(size: int) -> int:
    if not 0 <= size <= BLOCK_LIMIT:
        raise ValueError(f"a block claims {size:,} bytes, and the limit is {BLOCK_LIMIT >> 20} MiB")
    return size
