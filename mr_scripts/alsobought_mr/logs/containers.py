"""Files of records that are read by turning them into lines of text first."""

import csv
import io
import json
import warnings
import zipfile
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import IO, TYPE_CHECKING

from alsobought_mr.errors import Refusal
from alsobought_mr.logs import sequence
from alsobought_mr.logs.compression import Decoder, Pieces, refusing_damage
from alsobought_mr.logs.sample import ROWS

if TYPE_CHECKING:
    from openpyxl import Workbook

ZIP = b"PK\x03\x04"


@dataclass(frozen=True)
class Container:
    name: str
    lines: Decoder
    encoding: str | None = "utf-8"
    """It is None where the lines are the shop's own bytes, so that input.encoding applies."""


def _avro(file: IO[bytes]) -> Pieces:
    """Avro's records become JSON Lines, whose reader knows about nesting and lists."""
    import fastavro

    def as_text(value: object) -> str:
        return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

    encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
    for record in fastavro.reader(file):
        if isinstance(record, dict) and record.keys() == {"headers", "body"}:
            yield as_text(record["body"]).removesuffix("\n").encode() + b"\n"  # Flume wraps each line so.
        else:
            yield encode(record).encode() + b"\n"


def _workbook(file: IO[bytes]) -> "Workbook":
    import openpyxl

    if "xl/workbook.xml" not in zipfile.ZipFile(file).namelist():
        raise Refusal("this is a zip archive or a workbook of another kind. Unpack it, or save it as CSV.")
    with warnings.catch_warnings(action="ignore"):  # It warns of every style that it does not know.
        return openpyxl.load_workbook(file, read_only=True, data_only=True)


def _sheet(file: IO[bytes], *, title: str) -> Pieces:
    """A sheet becomes CSV, whose reader knows about title rows. Notes beside the table get nameless columns."""
    sheet = _workbook(file)[title]
    sheet.reset_dimensions()  # Some programs state too few rows.
    top = list(islice(rows := sheet.values, ROWS))
    width = max(map(len, top), default=0)
    for row in chain(top, rows):
        csv.writer(line := io.StringIO()).writerow([*row, *[None] * width][: width or None])
        yield line.getvalue().encode(errors="replace")


def sheets_of(file: io.BufferedReader) -> list[str]:
    """Return the titles of a workbook's sheets. Any other file has none."""
    if file.peek(4)[:4] != ZIP:
        return []
    with refusing_damage("Excel workbook"):
        return [sheet.title for sheet in _workbook(file).worksheets]


def container_of(start: bytes, *, sheet: str = "") -> Container | None:
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal("this is an old or encrypted Excel workbook. Save the sheet as .xlsx or CSV.")
    return {
        b"Obj\x01": Container("Avro file", _avro),
        b"SEQ\x06": Container("SequenceFile", sequence.lines, encoding=None),
        ZIP: Container("Excel workbook", partial(_sheet, title=sheet)),
    }.get(start[:4])
