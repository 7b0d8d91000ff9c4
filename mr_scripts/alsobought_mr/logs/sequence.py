"""The lines in a SequenceFile of text, as Flume, Hive and MapReduce jobs write it."""

import io
from collections.abc import Callable, Iterator
from typing import IO

from alsobought_mr.errors import Refusal
from alsobought_mr.logs.compression import CODECS, Pieces, checked_length, read_exactly

_CODECS = {
    "DefaultCodec": "deflate",
    "DeflateCodec": "deflate",
    "GzipCodec": "gzip",
    "BZip2Codec": "bzip2",
    "SnappyCodec": "Snappy",
    "Lz4Codec": "LZ4",
    "ZStandardCodec": "zstd",
}
_SYNC_FOLLOWS = b"\xff\xff\xff\xff"
_SYNC_SIZE = 16

Pairs = Iterator[tuple[bytes, bytes]]


def lines(file: IO[bytes]) -> Pieces:
    """Each value is a line. A key of text comes before it with a tab, as Streaming split them."""
    read_exactly(file, len(b"SEQ\x06"))
    key_class, value_class = _class(file), _class(file)
    is_compressed, in_blocks = read_exactly(file, 2)
    codec = _class(file) if is_compressed else None
    for _ in range(2 * _int(file)):  # These are the keys and values of the metadata.
        _text(file)
    sync = read_exactly(file, _SYNC_SIZE)
    if value_class not in ("Text", "BytesWritable") and (key_class, value_class) != ("Text", "NullWritable"):
        raise Refusal(f"this SequenceFile holds {value_class!r}, not text. Export it with `hadoop fs -text`.")
    if codec and codec not in _CODECS:
        raise Refusal(f"this SequenceFile needs {codec!r}. Export it with `hadoop fs -text`.")

    def inflate(data: bytes) -> bytes:
        if not codec:
            return data
        plain = bytearray()
        for piece in CODECS[_CODECS[codec]](io.BytesIO(data)):
            plain += piece
            checked_length(len(plain))
        return bytes(plain)

    for key, value in (_blocks if in_blocks else _records)(file, sync, inflate):
        parts = [_text(io.BytesIO(key)) if key_class == "Text" else b""]
        parts.append(_text(io.BytesIO(value)) if value_class == "Text" else value[4:])
        yield b"\t".join(filter(None, parts)).removesuffix(b"\n") + b"\n"


def _records(file: IO[bytes], sync: bytes, inflate: Callable[[bytes], bytes]) -> Pairs:
    while start := file.read(1):
        length = start + read_exactly(file, 3)
        if length == _SYNC_FOLLOWS:
            _expect(file, sync)
        else:
            key = read_exactly(file, _int(file))
            yield key, inflate(read_exactly(file, int.from_bytes(length) - len(key)))


def _blocks(file: IO[bytes], sync: bytes, inflate: Callable[[bytes], bytes]) -> Pairs:
    while start := file.read(1):
        _expect(file, (_SYNC_FOLLOWS + sync).removeprefix(start))
        count = _vint(file)
        key_sizes, keys, value_sizes, values = (io.BytesIO(inflate(_text(file))) for _ in range(4))
        for _ in range(count):
            yield read_exactly(keys, _vint(key_sizes)), read_exactly(values, _vint(value_sizes))


def _expect(file: IO[bytes], mark: bytes) -> None:
    if read_exactly(file, len(mark)) != mark:
        raise ValueError("a sync mark is missing")


def _int(file: IO[bytes]) -> int:
    return int.from_bytes(read_exactly(file, 4))


def _vint(file: IO[bytes]) -> int:
    """Hadoop writes a length under 128 as one byte, and any other after a byte that counts its bytes."""
    [first] = read_exactly(file, 1)
    return first if first < 0x80 else int.from_bytes(read_exactly(file, 0x90 - first))


def _text(file: IO[bytes]) -> bytes:
    return read_exactly(file, _vint(file))


def _class(file: IO[bytes]) -> str:
    return _text(file).decode().rpartition(".")[2]
