"""Files of records that are read by turning them into lines of text first."""

import csv
import io
import json
import warnings
import zipfile
from dataclasses import dataclass
from typing import IO

from alsobought.core.errors import Refusal
from alsobought.ingest.logs import sequence
from alsobought.ingest.logs.compression import Decoder, Pieces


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


def _workbook(file: IO[bytes]) -> Pieces:
    """A workbook's only sheet becomes CSV, whose reader knows about title rows."""
    import openpyxl

    if "xl/workbook.xml" not in zipfile.ZipFile(file).namelist():
        raise Refusal("this is a zip archive or a workbook of another kind. Unpack it, or save it as CSV.")
    with warnings.catch_warnings(action="ignore"):  # It warns of every style that it does not know.
        sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
    filled = [sheet for sheet in sheets if any(map(any, sheet.values))]
    if len(filled) > 1:
        titles = ", ".join(repr(sheet.title) for sheet in filled)
        raise Refusal(f"this workbook has several sheets: {titles}. Save each that is a log as CSV.")
    for sheet in filled:
        sheet.reset_dimensions()  # Some programs state too few rows.
        width = 0
        for row in sheet.values:
            width, line = max(width, len(row)), io.StringIO()
            csv.writer(line).writerow([*row, *[None] * (width - len(row))])
            yield line.getvalue().encode(errors="replace")


_BY_MAGIC = {
    b"Obj\x01": Container("Avro file", _avro),
    b"SEQ\x06": Container("SequenceFile", sequence.lines, encoding=None),
    b"PK\x03\x04": Container("Excel workbook", _workbook),
}


def container_of(start: bytes) -> Container | None:
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        raise Refusal("this is an old or encrypted Excel workbook. Save the sheet as .xlsx or CSV.")
    return _BY_MAGIC.get(start[:4])
