"""Records at rest: Hadoop's SequenceFile, uncompressed, with BytesWritable keys and values."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from alsobought_mr.records.streaming import Record, read_exactly

WRITABLE = b"\x22org.apache.hadoop.io.BytesWritable"
HEADER = b"SEQ\x06" + WRITABLE + WRITABLE + bytes(6)  # The zeros mean no compression and no metadata.
SYNC = bytes.fromhex("9c41d7e25b08f3a66e1dc4b07a93528f")
SYNC_FOLLOWS = b"\xff\xff\xff\xff"


def append(path: Path, record: Record) -> None:
    """Every record follows a sync mark, so Hadoop can split the file between any two."""
    key, value = record
    with path.open("ab") as file:
        file.write(SYNC_FOLLOWS + SYNC if file.tell() else HEADER + SYNC)
        file.write(struct.pack(">iii", len(key) + len(value) + 8, len(key) + 4, len(key)))
        file.write(key + len(value).to_bytes(4))
        file.write(value)


def read(stream: IO[bytes]) -> Iterator[Record]:
    if read_exactly(stream, len(HEADER) + len(SYNC))[: len(HEADER)] != HEADER:
        raise ValueError("not an uncompressed SequenceFile of bytes")
    while length := stream.read(4):
        if length == SYNC_FOLLOWS:
            read_exactly(stream, len(SYNC))
            continue
        _, key_size = struct.unpack(">ii", read_exactly(stream, 8))
        key = read_exactly(stream, key_size)
        yield key, read_exactly(stream, int.from_bytes(read_exactly(stream, 4)))


def values_in(file: Path) -> Iterator[bytes]:
    with file.open("rb") as stream:
        yield from (value for _, value in read(stream))
