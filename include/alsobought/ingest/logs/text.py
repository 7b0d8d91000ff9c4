"""A text log as blocks of whole records, in UTF-8 with plain line ends."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import numpy as np

from alsobought.core.errors import Refusal
from alsobought.ingest.logs import compression
from alsobought.ingest.logs.containers import container_of
from alsobought_mr.parsing.layout import Layout

CHUNK = 16 << 20
CHUNK_LINES = 1 << 19
"""A task's memory follows the number of lines, so a chunk of very short lines ends early."""
LINE_LIMIT = 1 << 20
SAMPLE = 1 << 18
JSON_SAMPLE = 4 << 20
"""JSON has no header, and the keys of a rare event such as an order take longer to turn up."""


@dataclass(frozen=True)
class Text:
    """A file that holds lines, perhaps under compression or in a container."""

    path: Path
    name: str
    encoding: str

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        """A byte that is not of the encoding becomes U+FFFD, which spoils one cell and no more."""
        with compression.unpacked(self.path, self.name) as file:
            encoding = "utf-16" if file.peek(2)[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else self.encoding
            if container := container_of(file.peek(4)):
                file = compression.decoded(file, container.lines, container.name)
                encoding = container.encoding or encoding
            try:
                with io.TextIOWrapper(file, encoding, errors="replace") as text:
                    yield text
            except UnicodeError as error:
                raise Refusal(
                    f"it is not {encoding} ({error}). Set input.encoding to what it was saved in."
                ) from None

    def wrappings(self) -> list[str]:
        """The names of its container and its codec, where it has them."""
        with compression.unpacked(self.path, self.name) as file:
            container = container_of(file.peek(4))
        names = container.name if container else None, compression.codec_of(self.path, self.name)
        return [name for name in names if name]


def first_lines(log: Text) -> tuple[list[str], int]:
    """A sample from the start of the log, and the number of blank lines that were passed over before it."""
    with log.opened() as file:
        blank, text = 0, (file.read(SAMPLE) + file.readline(LINE_LIMIT)).removeprefix("\ufeff")
        while text.isspace():
            blank, text = blank + text.count("\n"), file.read(SAMPLE) + file.readline(LINE_LIMIT)
        more = JSON_SAMPLE if text.lstrip().startswith("{") else len(text) - len(text.lstrip())
        text += file.read(more) + file.readline(LINE_LIMIT)
    if "\0ustar" in text[:512]:
        raise Refusal("this is a tar archive. Unpack it, and give the folder.")
    if len(re.findall("[\0\x02-\x08\ufffd]", text[:4096])) > max(len(text[:4096]) / 3, 3):
        raise Refusal(
            f"this is not text in {log.encoding}, nor Parquet, ORC, Avro or a SequenceFile. Hadoop's Snappy and "
            "LZ4 are known by the endings .snappy and .lz4. If it is text, set input.encoding to what it "
            "was saved in, such as utf-16-le, cp1251 or gb18030."
        )
    if not text.lstrip().startswith("[") and "}{" not in text:  # Such JSON gets a message of its own.
        _check_lengths(text.encode(errors="replace"), blank + 1)
    return text.split("\n"), blank


def blocks(log: Text, layout: Layout, skip: int) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line."""
    with log.opened() as file:
        for _ in range(skip):
            file.readline(LINE_LIMIT + 1)
        line, unfinished = skip + 1, b""
        while more := _next_chunk(file):
            data, unfinished = unfinished + more, b""
            _check_lengths(data, line)
            if layout.kind == "delimited" and b'"' in data:
                data, unfinished = _fold(data, layout)
            if data:
                yield line, data
                line += _count_lines(data)
        if unfinished:
            yield line, unfinished


def _next_chunk(file: IO[str]) -> bytes:
    pieces, size, lines = [], 0, 0
    while size < CHUNK and lines < CHUNK_LINES and (text := file.read(min(SAMPLE, CHUNK))):
        pieces.append(text.encode(errors="replace"))
        size, lines = size + len(pieces[-1]), lines + _count_lines(pieces[-1])
    return b"".join([*pieces, file.readline(LINE_LIMIT + 1).encode(errors="replace")])


def _count_lines(data: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _check_lengths(data: bytes, first_line: int) -> None:
    start = 0
    while len(data) - start > LINE_LIMIT:
        end = data.rfind(b"\n", start, start + LINE_LIMIT + 1)
        if end < 0:
            line = first_line + data.count(b"\n", 0, start)
            raise Refusal(
                f"line {line} is longer than the limit of 1 MiB. Remove it, or check that this is a log."
            )
        start = end + 1


def _fold(data: bytes, layout: Layout) -> tuple[bytes, bytes]:
    """Put each record with a line break inside quotes on one line, and hold back one that may go on.

    Its breaks become carriage returns, and blank lines after it keep the numbering.
    """
    codes = np.frombuffer(data, np.uint8)
    ends = np.append(np.flatnonzero(codes == ord("\n")), len(data))
    quotes = np.diff(np.flatnonzero(codes == ord('"')).searchsorted(ends), prepend=0)
    odd = np.flatnonzero(quotes % 2).tolist()
    if not odd:
        return data, b""
    lines, opened = data.split(b"\n"), None
    for number in odd:
        if opened is not None and _is_one_record(parts := lines[opened : number + 1], layout):
            lines[opened : number + 1] = [b"\r".join(parts)] + [b""] * (number - opened)
            opened = None
        else:
            opened = number
    if opened is not None and len(rest := b"\n".join(lines[opened:])) <= LINE_LIMIT:
        return b"\n".join([*lines[:opened], b""]), rest
    return b"\n".join(lines), b""


def _is_one_record(lines: list[bytes], layout: Layout) -> bool:
    """Two stray quotes can pass for a pair, but then the lines between them look like rows."""
    separator, record = layout.separator.encode(), b"\n".join(lines)
    cell = rb'(?: *"(?:[^"]|"")*+"|[^"\n%b]*+)' % re.escape(separator)
    if len(record) > LINE_LIMIT or not re.fullmatch(
        b"%b(?:%b%b)*+" % (cell, re.escape(separator), cell), record
    ):
        return False
    if re.sub(rb'"[^"]*"', b"", record).count(separator) + 1 != layout.width:
        return False
    last = layout.last_essential
    rowlike = [bool(line.count(separator) >= last and re.search(rb"\d{4}|\d:\d\d", line)) for line in lines]
    return not any(rowlike[1:-1]) and not (rowlike[0] and rowlike[-1])
