"""A text log as blocks of whole records, in UTF-8 with plain line ends."""

import bz2
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np

from alsobought.core.errors import Refusal
from alsobought_mr.parsing.layout import Layout

CHUNK = 16 << 20
CHUNK_LINES = 1 << 19
"""A task's memory follows the number of lines, so a chunk of very short lines ends early."""
LINE_LIMIT = 1 << 20
SAMPLE = 1 << 18

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}
_FOREIGN = {
    b"PK\x03\x04": "an Excel workbook or a zip archive. Save the sheet as CSV, or unpack the archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook. Save the sheet as CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd. Unpack it, or use gzip",
    b"Obj\x01": "an Avro file. Export it as Parquet, CSV or JSON Lines",
    b"SEQ\x06": "a Hadoop SequenceFile. Export it as Parquet, CSV or JSON Lines",
}


@contextmanager
def unpacked(path: Path) -> Iterator[io.BufferedReader]:
    with path.open("rb") as file:
        start = file.read(8)
    for magic, advice in _FOREIGN.items():
        if start.startswith(magic):
            raise Refusal(f"this is {advice}.")
    opener = next((opener for magic, opener in _OPENERS.items() if start.startswith(magic)), open)
    try:
        with opener(path, "rb") as file:
            yield file
    except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise
        raise Refusal(
            f"the compressed data is truncated or damaged ({error}). Copy it again once it is complete."
        ) from None


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[IO[str]]:
    """A byte that is not of the encoding becomes U+FFFD, which spoils one cell and no more."""
    try:
        with unpacked(path) as file, io.TextIOWrapper(file, encoding, errors="replace") as text:
            yield text
    except UnicodeError as error:
        raise Refusal(
            f"it is not {encoding} ({error}). Set input.encoding to what it was saved in."
        ) from None


def first_lines(path: Path, encoding: str) -> tuple[list[str], int]:
    """A sample from the start of the log, and the number of blank lines that were passed over before it."""
    with _opened(path, encoding) as file:
        blank, text = 0, (file.read(SAMPLE) + file.readline(LINE_LIMIT)).removeprefix("\ufeff")
        while text.isspace():
            blank, text = blank + text.count("\n"), file.read(SAMPLE) + file.readline(LINE_LIMIT)
        text += file.read(len(text) - len(text.lstrip())) + file.readline(LINE_LIMIT)
    if "\0ustar" in text[:512]:
        raise Refusal("this is a tar archive. Unpack it, and give the folder.")
    if len(re.findall("[\0\x02-\x08\ufffd]", text[:4096])) > max(len(text[:4096]) / 3, 3):
        raise Refusal(
            f"this is not text in {encoding}. Logs are CSV, TSV, JSON Lines or Parquet. "
            "If it is text, set input.encoding=utf-16 for what Windows calls Unicode, "
            "or a code page such as cp1251 or gb18030."
        )
    if not text.lstrip().startswith("["):  # A JSON array gets a message of its own.
        _check_lengths(text.encode(errors="replace"), blank + 1)
    return text.split("\n"), blank


def blocks(path: Path, encoding: str, layout: Layout, skip: int) -> Iterator[tuple[int, bytes]]:
    """Each block with the number of its first line."""
    with _opened(path, encoding) as file:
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
    last = max(layout.columns.values())
    rowlike = [bool(line.count(separator) >= last and re.search(rb"\d{4}|\d:\d\d", line)) for line in lines]
    return not any(rowlike[1:-1]) and not (rowlike[0] and rowlike[-1])
