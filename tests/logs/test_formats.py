"""Hadoop's formats and codecs, and workbooks. tests/cluster/test_formats.py has files that Hadoop wrote."""

import contextlib
import io
import random
import zipfile
import zlib
from datetime import datetime

import cramjam
import fastavro
import openpyxl
import pyarrow as pa
import pyarrow.orc
import pytest
from openpyxl.writer.excel import ExcelWriter

from alsobought.core.errors import Refusal
from alsobought_mr import logs

NAMES = ["user_id", "item_id", "event", "time"]
ROWS = [(f"ü{n % 7}", f"{n % 11:03}", "buy", datetime(2023, 5, 17, 10, n)) for n in range(40)]
EVENTS = sorted((*row[:3], str(row[3])) for row in ROWS)
LINES = [",".join(map(str, row)).encode() for row in ROWS]
TEXT = b"\n".join(LINES) + b"\n"
SYNC = b"0123456789abcdef"
"""Writers would draw this mark at random, and damage would then meet other bytes in each run."""


def sized(data):
    return len(data).to_bytes(4) + bytes(data)


def hadoop_block(compress):
    return len(TEXT).to_bytes(4) + sized(compress(TEXT[:500])) + sized(compress(TEXT[500:]))


def sequence_file(value_class=b"org.apache.hadoop.io.BytesWritable"):
    classes = b"".join(
        bytes([len(name)]) + name for name in (b"org.apache.hadoop.io.LongWritable", value_class)
    )
    records = [(len(line) + 12).to_bytes(4) + sized(bytes(8)) + sized(line) for line in LINES]
    return b"".join([b"SEQ\x06", classes, bytes(6), SYNC, *records[:9], b"\xff" * 4, SYNC, *records[9:]])


def avro(codec):
    types = ["string"] * 3 + [{"type": "long", "logicalType": "local-timestamp-micros"}]
    schema = {
        "type": "record",
        "name": "e",
        "fields": [{"name": n, "type": t} for n, t in zip(NAMES, types, strict=True)],
    }
    records = (dict(zip(NAMES, row, strict=True)) for row in ROWS)
    fastavro.writer(file := io.BytesIO(), schema, records, codec, sync_marker=SYNC)
    return file.getvalue()


def flume_avro():
    headers = {"name": "headers", "type": {"type": "map", "values": "string"}}
    schema = {"type": "record", "name": "Event", "fields": [headers, {"name": "body", "type": "bytes"}]}
    records = ({"headers": {}, "body": line} for line in LINES)
    fastavro.writer(file := io.BytesIO(), schema, records, sync_marker=SYNC)
    return file.getvalue()


def orc(table):
    pyarrow.orc.write_table(table, file := io.BytesIO(), compression="zlib")
    return file.getvalue()


def workbook(*sheets):
    book = openpyxl.Workbook()
    for sheet, rows in ((book.create_sheet(), rows) for rows in sheets):
        for row in rows:
            sheet.append(row)
    # `book.save` would write the time, and so give the file another length from one run to the next.
    book.properties.created = book.properties.modified = datetime(2023, 5, 18)
    ExcelWriter(book, zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED)).save()
    return file.getvalue()


COLUMNS = list(zip(*ROWS, strict=True))
FILES = {
    "0.snappy": hadoop_block(cramjam.snappy.compress_raw),
    "0.lz4": hadoop_block(lambda data: cramjam.lz4.compress_block(data, store_size=False)),
    "frames.lz4": bytes(cramjam.lz4.compress(TEXT)),
    "0.deflate": zlib.compress(TEXT),
    "quick.deflate": zlib.compress(TEXT, 1),
    "0.zst": bytes(cramjam.zstd.compress(TEXT[:500])) + bytes(cramjam.zstd.compress(TEXT[500:])),
    "FlumeData.1": sequence_file(),
    "flume.avro": flume_avro(),
    **{f"{codec}.avro": avro(codec) for codec in ("null", "deflate", "snappy", "zstandard")},
    "000000_0": orc(pa.table(COLUMNS, NAMES)),
    "unnamed.orc": orc(pa.table(COLUMNS, [f"_col{n}" for n in range(4)])),
    "sales.xlsx": workbook([["Sales"], [], NAMES, *ROWS]),
}


@pytest.mark.parametrize("name", FILES)
def test_the_same_events(take, name):
    assert take(FILES[name], name=name).events == EVENTS


def test_notes_beside_a_sheets_table_are_not_read(take):
    notes = [(None, "Best seller", "tea"), (None, "Orders", 4), *[()] * len(ROWS)]
    rows = [[*row, *note] for row, note in zip(ROWS, notes, strict=False)]
    for header in (NAMES, [*NAMES, None, "As of", "2023-05-18"]):
        assert take(workbook([header, *rows])).events == EVENTS


def test_the_sheets_that_go_on_with_the_log_are_read_and_the_others_named(take, caplog):
    products = [("sku", "name"), *((n, "Tea") for n in range(99))]
    book = openpyxl.load_workbook(
        io.BytesIO(
            workbook([["About"]], [NAMES, *ROWS[:30]], products, [NAMES, *ROWS[30:]], [NAMES, *ROWS * 2])
        )
    )
    for sheet, title in zip(book, ["Empty", "Notes", "2022", "Products", "2023", "Returns"], strict=True):
        sheet.title = title
    book.save(file := io.BytesIO())
    assert take(file.getvalue()).events == EVENTS
    assert "read: '2022', '2023'. These are left out: 'Notes', 'Products', 'Returns'." in caplog.text
    with pytest.raises(Refusal, match=r"input\.user"):
        take(workbook([["About"]], [["who", *NAMES[1:]], *ROWS]))


@pytest.mark.parametrize("name", FILES)
def test_a_cut_file_is_refused(take, name):
    for size in (len(FILES[name]) - 1, len(FILES[name]) - 21, len(FILES[name]) // 3, 30):
        with pytest.raises(Refusal, match=f"{name}: .*truncated or damaged"):
            take(FILES[name][:size], name=name)


@pytest.mark.parametrize("name", FILES)
def test_damage_is_counted_or_refused_but_never_a_crash(take, name):
    rng = random.Random(name)
    for _ in range(6):
        damaged = bytearray(FILES[name])
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        with contextlib.suppress(Refusal):
            assert take(bytes(damaged), name=name).counters["read"] >= len(ROWS) / 2


def test_compressing_a_log_does_not_make_it_another(tmp_path):
    prints = set()
    for name, content in {"plain": TEXT, **dict(list(FILES.items())[:6])}.items():
        (tmp_path / name).write_bytes(content)
        prints.add(logs.delivery_id(tmp_path / name, name, reading=""))
    assert len(prints) == 1


@pytest.mark.parametrize("user", ["ORCHID", "x^", "SEQ"])
def test_text_that_starts_like_another_format(take, user):
    assert take(f"{user}\x01A\x01buy\x011623456789\n").events[0][0] == user


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (sequence_file(b"com.shop.Order"), "'Order', not text"),
        (
            orc(pa.table({name: [1] for name in ("operation", "originalTransaction", "rowId", "row")})),
            "deleted",
        ),
    ],
    ids=["objects", "transactional"],
)
def test_what_cannot_be_read_whole_is_refused(take, content, cause):
    with pytest.raises(Refusal, match=cause):
        take(content)
