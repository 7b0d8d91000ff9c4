"""The same three events, saved in many ways."""

import bz2
import gzip
import json
import lzma
import tarfile
from pathlib import PurePath

import pytest

from alsobought.core.errors import Refusal
from alsobought_mr import logs
from alsobought_mr.logs import text

ROWS = "u1,007,click,1623456789\nu1,B,cart,1623456790\nü2,007,buy,1623456791\n"
HEADER = "user_id,item_id,behavior_type,timestamp\n"
EVENTS = [
    ("u1", "007", "click", "2021-06-12 00:13:09"),
    ("u1", "B", "cart", "2021-06-12 00:13:10"),
    ("ü2", "007", "buy", "2021-06-12 00:13:11"),
]
CELLS = [line.split(",") for line in ROWS.split()]


def each(pattern):
    return "".join(pattern.format(u=u, i=i, b=b, t=t) + "\n" for u, i, b, t in CELLS)


SAVED = {
    "plain": lambda log: log,
    "crlf": lambda log: log.replace("\n", "\r\n"),
    "cr": lambda log: log.replace("\n", "\r"),
    "bom": lambda log: "\ufeff" + log,
    "no last line end": lambda log: log.rstrip(),
    "blank lines": lambda log: "\n" + log.replace("\n", "\n\n \t\n,,,\n") + "\x1a",
    "tabs": lambda log: log.replace(",", "\t"),
    "semicolons": lambda log: log.replace(",", ";"),
    "bars": lambda log: log.replace(",", "|"),
    "hive": lambda log: log.replace(",", "\x01"),
    "sep line": lambda log: "sep=;\n" + log.replace(",", ";"),
    "spaces": lambda log: log.replace(",", " , "),
    "quotes": lambda log: "".join('"' + line.replace(",", '","') + '"\n' for line in log.split()),
    "spaced quotes": lambda log: "".join('"' + line.replace(",", '", "') + '"\n' for line in log.split()),
    "bom and quotes": lambda log: (
        "\ufeff" + "".join('"' + x.replace(",", '","') + '"\n' for x in log.split())
    ),
    "trailing separator": lambda log: log.replace("\n", ",\n"),
    "upper-case words": lambda log: log.replace("click", "CLICK").replace("cart", "Add To Cart"),
    "unicode text": lambda log: log.replace(",", "\t").encode("utf-16"),
    "gzip": lambda log: gzip.compress(log.encode()),
    "gzip in two members": lambda log: gzip.compress(log[:30].encode()) + gzip.compress(log[30:].encode()),
    "bzip2": lambda log: bz2.compress(log.encode()),
    "quick bzip2": lambda log: bz2.compress(log.encode(), 1),
    "xz": lambda log: lzma.compress(log.encode()),
}


@pytest.mark.parametrize("header", ["", HEADER], ids=["bare", "headed"])
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(take, way, header):
    taken = take(SAVED[way](header + ROWS))
    assert (taken.events, taken.counters["read"]) == (EVENTS, 3)


HEADED = {
    "other order and case": "Time Stamp,EVENT,Product ID,CustomerId\n" + each("{t},{b},{i},{u}"),
    "user before session": "sessionId,userId,itemId,action,ts\n" + each("s9,{u},{i},{b},{t}"),
    "time before date": "date,uid,sku,event,timestamp\n" + each("2020-01-01,{u},{i},{b},{t}"),
    "hive's table prefix": "e.user_id,e.item_id,e.event_type,e.ts\n" + ROWS,
    "title rows": "Sales report,,,\nExported,2021-06-13\n\nWho,What,,When\n" + HEADER + ROWS,
    "spark's numbers": "_c0,_c1,_c2,_c3\n" + ROWS,
    "pandas' numbers": "0,1,2,3\n" + ROWS,
    "pandas' index": "," + HEADER + each("5,{u},{i},{b},{t}"),
    "unusual name for the behaviour": "user,item,time,what\n" + each("{u},{i},{t},{b}"),
    "joined files": "".join("\ufeff" + HEADER + line for line in ROWS.splitlines(True)),
    "many blank lines first": "\n" * 300 + "item,user,event,time\n" + each("{i},{u},{b},{t}"),
    "header below rows": ROWS + HEADER,
    "empty last cells left out": "time,user,event,item,order\n" + each("{t},{u},{b},{i}"),
    "line breaks in quotes": "note," + HEADER + each('"a,\r\n""b""\n",{u},{i},{b},{t}'),
    "inches in a description": "note," + HEADER + each('7" frame,{u},{i},{b},{t}'),
    "date and time apart": "user,item,event,date,time\n"
    + "".join(f"{u},{i},{b},{t.replace(' ', ',')}\n" for u, i, b, t in EVENTS),
    "json": each('{{"ts": {t}, "userId": "{u}", "itemId": "{i}", "event": "{b}"}}'),
    "nested json": each(
        '{{"ts": {t}, "user": {{"id": "{u}"}}, "p": {{"sku": "{i}", "n": [1]}}, "event": "{b}"}}'
    ),
}


@pytest.mark.parametrize("kind", HEADED)
def test_headers(take, kind):
    taken = take(HEADED[kind])
    assert (taken.events, taken.counters["read"]) == (EVENTS, 3)


def test_columns_by_position_and_by_name(take):
    rows = each("{t},x,{i},{u},{b}")
    assert take(rows, user=4, item=3, behaviour=5, time=1).events == EVENTS
    named = {"user": "KUNDE", "item": "Art.-Nr.", "behaviour": "5", "time": "wann"}
    assert take("wann,x,Art.-Nr.,Kunde,was\n" + rows, **named).events == EVENTS


def test_decimal_commas_do_not_hide_the_semicolons(take):
    assert take(each("{t};{u};{i};{b};1,5;2,5"), time=1, user=2, item=3, behaviour=4).events == EVENTS


def test_without_a_behaviour_every_row_is_a_purchase(take):
    bought = [(user, item, "buy", time) for user, item, _, time in EVENTS]
    assert take("user,item,rating,time\n" + each("{u},{i},5,{t}")).events == bought
    assert take(HEADER + ROWS, behaviour="none").events == bought
    assert take(each("{u},{i},{t}"), behaviour="none", time=3).events == bought


def test_partition_folders_stand_in_for_columns(take):
    taken = take("user,item\nu1,A\n", name="logs/dt=2021-06-12/event_type=view/part-0")
    assert taken.events == [("u1", "A", "click", "2021-06-12 00:00:00")]


@pytest.mark.parametrize(
    ("log", "folder", "options", "time"),
    [
        ("u1\x01A\x01view\n", "dt=2021-06-12", {"time": "dt"}, "00:00:00"),
        ("u1,A,1623456789\n", "event=view", {"behaviour": "event", "time": 3}, "00:13:09"),
        ("user,item,event\nu1,A,view\n", "year=2021/month=06/day=12", {}, "00:00:00"),
        ("user,item,event,time\nu1,A,view,08:05:00\n", "dt=2021-06-12", {}, "08:05:00"),
    ],
)
def test_other_partitions(take, log, folder, options, time):
    assert take(log, name=f"{folder}/0", **options).events == [("u1", "A", "click", f"2021-06-12 {time}")]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "gb18030"])
def test_other_encodings_need_the_setting(take, encoding):
    log = (HEADER + ROWS).encode(encoding)
    assert take(log, encoding=encoding).events == EVENTS
    with pytest.raises(Refusal, match=r"(?s)log\.csv.*input\.encoding"):
        take(log)


@pytest.mark.parametrize("log", ["", "\n \n", "\ufeff", HEADER, HEADER.strip(), gzip.compress(b"", mtime=0)])
def test_a_log_without_rows_has_no_chunks(take, log):
    assert not take(log).counters


REFUSED = {
    "truncated gzip": (gzip.compress(ROWS.encode() * 50)[:-9], "truncated"),
    "workbook": (b"PK\x03\x04" + bytes(50), "Excel"),
    "tar": (gzip.compress(tarfile.TarInfo("a.csv").tobuf() + ROWS.encode() * 99), "tar archive"),
    "binary": (bytes(range(256)) * 9, "not text"),
    "json array": (json.dumps([{"user": 1, "item": 2, "time": 3}]), "JSON Lines"),
    "indented json": (json.dumps([{"user": 1, "item": 2, "time": 3}], indent=1), "JSON Lines"),
    "no item": ("user,event,time\nu1,click,1623456789\n", r"input\.item"),
    "an order is no user": ("order_id,sku,email,date\n1,A,a@b.c,2021-06-13\n", r"input\.user"),
    "two users": ("user_id,UserID,item,time\n", r"column 1.*column 2.*input\.user"),
    "two items": ("user,sku,product_id,time\n", r"input\.item"),
    "codes under an unusual name": (
        "user,item,time,evt_code\nu,A,1623456789,1\n",
        "input.behaviour=evt_code",
    ),
    "times elsewhere": (each("{u},{i},9,{b},{t}") * 2, "input.time=5 and input.behaviour=4"),
    "no behaviour, no header": (each("{u},{i},{t}") * 2, "input.time=3 and input.behaviour=none"),
    "long first line": ("x" * (text.LINE_LIMIT + 1), "line 1 is longer"),
    "long later line": (ROWS * 9000 + "x" * (3 * text.LINE_LIMIT), "line 27001 is longer"),
    "joined, other order": (HEADER + ROWS + "item_id,user_id,behavior_type,timestamp\n" + ROWS * 9, "line 5"),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refusals_name_the_file_and_the_remedy(take, kind):
    log, remedy = REFUSED[kind]
    with pytest.raises(Refusal, match=rf"log\.csv.*{remedy}"):
        take(log)


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (HEADER + ROWS, {"user": "who"}, "'who', but the columns are 'user_id'"),
        (HEADER + ROWS, {"time": 9}, "input.time is '9'"),
        (ROWS, {"user": "who"}, "no header"),
        (ROWS, {"item": 1}, "both user and item"),
    ],
)
def test_settings_that_do_not_fit_the_file(take, log, options, message):
    with pytest.raises(Refusal, match=message):
        take(log, **options)


def test_which_files_are_logs():
    wanted = "a.csv A.CSV.GZ dt=2024-01-01/part-00000 000000_0 x/y.jsonl p.snappy.parquet access.log.1 a.txt"
    others = "_SUCCESS .a.csv.crc a.csv.crc _temporary/0/part-0 .git/HEAD a.csv.tmp a.csv._COPYING_ README.md"
    others += " readme ~$a.csv .~lock.a.csv# a.csv~ Thumbs.db __MACOSX/a.csv dt=1_$folder$ a.csv.part"
    others += " topics/+tmp/clicks/partition=0/a_tmp.avro"
    assert [name for name in f"{wanted} {others}".split() if logs.is_log(PurePath(name))] == wanted.split()


def test_mongodb_wraps_ids_and_dates(take):
    line = '{"session_id":"s","user_id":{"$oid":"5f"},"sku":"A","time":{"$date":"2021-06-13T08:00:00Z"}}'
    assert take(line).events == [("5f", "A", "buy", "2021-06-13 08:00:00")]
