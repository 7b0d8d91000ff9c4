"""A text log as blocks of whole records, in UTF-8 with plain line ends."""

import io
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl

from alsobought_mr.errors import Refusal
from alsobought_mr.logs import compression
from alsobought_mr.logs.containers import container_of, sheets_of
from alsobought_mr.logs.sample import is_time
from alsobought_mr.parsing import delimited
from alsobought_mr.parsing.layout import ESSENTIAL, Layout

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
    sheet: str = ""

    @contextmanager
    def opened(self) -> Iterator[IO[str]]:
        """A byte that is not of the encoding becomes U+FFFD, which spoils one cell and no more."""
        with compression.unpacked(self.path, self.name) as file:
            encoding = "utf-16" if file.peek(2)[:2] in (BOM_UTF16_LE, BOM_UTF16_BE) else self.encoding
            if container := container_of(file.peek(4), sheet=self.sheet):
                file = compression.decoded(file, container.lines, container.name)
                encoding = container.encoding or encoding
            try:
                with io.TextIOWrapper(file, encoding, errors="replace") as text:
                    yield text
            except UnicodeError as error:
                raise Refusal(
                    f"it is not {encoding} ({error}). Set input.encoding to what it was saved in."
                ) from None

    def sheets(self) -> list["Text"]:
        """Return each sheet of a workbook, and any other file as it is."""
        with compression.unpacked(self.path, self.name) as file:
            return [replace(self, sheet=title) for title in sheets_of(file)] or [self]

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
    if re.match(r"(?i)\s*<(!doctype|html|head|body|\?xml)\b", text):
        raise Refusal("this is a web page or XML, perhaps an error from the download. Export the log again.")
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
        while data := unfinished + (more := _next_chunk(file)):
            _check_lengths(data, line)
            if layout.kind == "delimited" and b'"' in data:
                data, unfinished = _one_record_a_line(data, layout, first_line=line, is_last=not more)
            if data:
                yield line, data
                line += _count_lines(data)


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


def _one_record_a_line(data: bytes, layout: Layout, *, first_line: int, is_last: bool) -> tuple[bytes, bytes]:
    """Join the lines of each record, and hold back one that may go on. Blank lines keep the numbering.

    A line whose quote is not closed where a row could end is a broken row, if the next line is plainly another.
    """
    found = pl.Series([data]).cast(pl.String).str.split("\n")[0]
    if not (starts := delimited.open_lines(found, layout.separator)):
        return data, b""
    lines, done = found.to_list(), 0
    for start in starts:
        if start < done:
            continue
        end, cells, is_cut = delimited.span(lines, start, layout.separator)
        if is_cut and not is_last:
            return "\n".join([*lines[:start], ""]).encode(), "\n".join(lines[start:]).encode()
        if not (cells and _fits(cells, layout)):
            following = next((line for line in lines[start + 1 : end + 1] if line.strip()), None)
            if following is None or _is_row(following, layout):
                continue
            if cells is None:
                raise Refusal(
                    f"a quote that opens on line {first_line + start} is not closed properly, so the end of its "
                    "row cannot be told. Mend that row, or export the log again."
                )
        lines[start:end], done = [delimited.BREAK.join(lines[start:end])] + [""] * (end - start - 1), end
    return "\n".join(lines).encode(), b""


def _fits(cells: list[str], layout: Layout) -> bool:
    essential = (cells[at] for role, at in layout.columns.items() if role in ESSENTIAL)
    return len(cells) == layout.width and not any("\n" in cell.strip() for cell in essential)


def _is_row(line: str, layout: Layout) -> bool:
    cells, time = delimited.cells_of(line, layout.separator) or [], layout.columns.get("time")
    return _fits(cells, layout) and (time is None or is_time(cells[time].strip()))
