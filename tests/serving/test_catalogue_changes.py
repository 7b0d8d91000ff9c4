"""A reader follows a catalogue that changes under it."""

import gc
import itertools
import shutil
import threading
import time
import weakref
from contextlib import contextmanager

import pytest
from serving_kit import eventually, ids
from shops import Shop

from alsobought import Recommender
from alsobought.catalogue import reading
from alsobought.core.home import Home
from alsobought.settings import defaults


def catalogue(bread):
    return f"sku,name,stock\nA,Apple,1\nC,Cherry,1\nB,Bread,{bread}\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.run("u1:A,B; u2:A,B; u3:A,C")
    return shop


@pytest.fixture
def file(tmp_path):
    (tmp_path / "c.csv").write_text(catalogue(bread=1))
    return tmp_path / "c.csv"


@pytest.fixture
def reader(built, file):
    reader = Recommender(built.settings(f"catalogue.path={file}"))
    assert offers_bread(reader)
    return reader


@pytest.fixture
def slow_readings(reader, monkeypatch):
    """Each reading takes a second longer, like that of a large file. The list grows as they end."""
    read, ended = reading.read, []

    def slowly(*arguments, **options):
        table = read(*arguments, **options)
        time.sleep(1)
        ended.append(table)
        return table

    monkeypatch.setattr(reading, "read", slowly)
    return ended


def offers_bread(reader):
    return "B" in ids(reader.similar("A"))


@contextmanager
def repeating(action, seconds):
    stop = threading.Event()

    def repeat():
        while not stop.wait(seconds):
            action()

    action()
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def test_the_first_look_up_after_idling_knows_what_sold_out(reader, file, slow_readings):
    file.write_text(catalogue(bread=0))
    eventually(lambda: slow_readings, seconds=20)
    time.sleep(2)
    assert not offers_bread(reader)


@pytest.mark.parametrize(("renamed", "seconds"), [(True, 0.1), (False, 0.9)])
def test_a_file_that_changes_faster_than_it_is_read_is_adopted(reader, file, slow_readings, renamed, seconds):
    def export():
        written = file.with_name("aside.csv") if renamed else file
        written.write_text(catalogue(bread=0))
        written.replace(file)

    with repeating(export, seconds):
        eventually(lambda: not offers_bread(reader), seconds=20)


def test_a_file_that_is_still_being_written_is_reported_and_not_used(reader, file):
    file.write_text(catalogue(bread=0))
    eventually(lambda: not offers_bread(reader))
    numbers = itertools.count()
    with file.open("w", buffering=1) as export:
        export.write("sku,name,stock\n")
        with repeating(lambda: export.write(f"{next(numbers)},Other,1\n"), 0.01):
            eventually(lambda: offers_bread(reader) or reader.reloader.problems.get("catalogue"), seconds=20)
            assert not offers_bread(reader)
        export.write("B,Bread,1\n")
    eventually(lambda: offers_bread(reader) and not reader.reloader.problems.get("catalogue"))


@pytest.mark.parametrize(
    "spoil", [lambda file: file.write_text('sku,name\nA,"App'), lambda file: file.unlink()]
)
def test_a_broken_file_leaves_the_last_good_one_in_use(reader, file, spoil):
    spoil(file)
    eventually(lambda: offers_bread(reader) and reader.reloader.problems.get("catalogue"))
    assert reader.product("B").name == "Bread"
    file.write_text(catalogue(bread=0))
    eventually(lambda: not offers_bread(reader) and not reader.reloader.problems.get("catalogue"))


def test_a_file_that_lost_most_of_its_items_is_not_used_until_that_is_confirmed(built, file):
    lines = ["sku,name\n", "A,Apple\n", *(f"{n},Other\n" for n in range(200)), "B,Bread\n"]
    file.write_text("".join(lines))
    reader = Recommender(built.settings(f"catalogue.path={file}"))
    file.write_text("".join(lines[:60]))
    eventually(lambda: reader.reloader.problems.get("catalogue") or not offers_bread(reader))
    assert offers_bread(reader) and offers_bread(Recommender(built.settings(f"catalogue.path={file}")))
    prepared = reader.reloader.current().catalogue.file
    assert str(prepared) in reader.reloader.problems.get("catalogue")
    prepared.unlink()
    eventually(lambda: not offers_bread(reader) and not reader.reloader.problems.get("catalogue"))


def test_a_replaced_catalogue_is_freed(reader, file):
    first = weakref.ref(reader.reloader.current().catalogue)
    gc.freeze()  # The server does this too, so the collector of cycles cannot help.
    try:
        file.write_text(catalogue(bread=0))
        eventually(lambda: not offers_bread(reader))
        assert first() is None
    finally:
        gc.unfreeze()


def test_a_dropped_reader_leaves_no_thread(built, file):
    before = set(threading.enumerate())
    Recommender(built.settings(f"catalogue.path={file}")).popular()
    eventually(lambda: set(threading.enumerate()) <= before)


def test_a_reader_drops_the_demos_catalogue_with_the_demo_and_takes_up_the_shops(shop, file):
    shop.run("u1:A,B; u2:A,B; u3:A,C")
    home = Home(shop.home)
    home.demo.mkdir()
    (home.demo / "c.csv").write_text("sku,name\nA,Apple\n")
    (home.demo / "demo.toml").write_text('[catalogue]\npath = "demo/c.csv"\n')
    defaults.link(home.demo / "demo.toml", home=shop.home)
    reader = Recommender(shop.settings())
    assert not offers_bread(reader)
    shutil.rmtree(home.demo)
    eventually(lambda: offers_bread(reader), seconds=10)
    home.settings.write_text(f'[catalogue]\npath = "{file}"\n')
    eventually(lambda: reader.similar("A")["items"][0].get("name") == "Bread")
    assert not reader.reloader.problems.get("catalogue")
