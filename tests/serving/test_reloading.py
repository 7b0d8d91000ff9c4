"""The last pair of rules and catalogue that fit together serves, in running processes and in new ones."""

import threading

import pytest
from pages import Page
from serving_kit import eventually, ids

from alsobought import Recommender
from alsobought.catalogue import reading
from alsobought.serving.reloading import newest_readable

GOOD = '[catalogue]\npath = "c.csv"\n[rules]\nfilter = "price<5"\n'


@pytest.fixture
def home(shop):
    shop.run("u1:A,B,C")
    (shop.home / "c.csv").write_text("id,price\nA,1\nB,2\nC,9\n")
    return shop.home


@pytest.mark.parametrize(
    ("stale", "file", "text"),
    [
        ("rules", "alsobought.toml", GOOD.replace("price", "prise")),
        ("catalogue", "c.csv", "id,cost\nA,1\nB,2\nC,9\n"),
    ],
)
def test_a_rule_without_its_column_leaves_the_last_good_pair(shop, home, stale, file, text):
    (home / "alsobought.toml").write_text(GOOD)
    reader = Recommender(shop.settings())
    (home / file).write_text(text)
    eventually(lambda: reader.reloader.problems)
    for each in (reader, Recommender(shop.settings())):
        assert (ids(each.popular()), list(each.reloader.problems)) == (["A", "B"], [stale])


def test_a_later_worker_and_the_page_have_the_newest_good_rules(shop, home):
    at_the_start = shop.settings()
    reader = Recommender(at_the_start)
    (home / "alsobought.toml").write_text('[rules]\nblock = ["A"]\n')
    eventually(lambda: ids(reader.popular()) == ["B", "C"])
    assert ids(Recommender(at_the_start, reread=True).popular()) == ["B", "C"]
    (home / "alsobought.toml").write_text("[rules")
    eventually(lambda: reader.reloader.problems)
    assert ids(Recommender(at_the_start, reread=True).popular()) == ["B", "C"]
    assert Page.of(newest_readable(at_the_start)[0], kind="shop").served == ids(reader.popular())


def test_a_catalogue_that_is_first_named_later_is_read_in_the_background(shop, home, monkeypatch):
    reader, read, threads = Recommender(shop.settings()), reading.read, set()
    monkeypatch.setattr(
        reading,
        "read",
        lambda *given, **named: threads.add(threading.current_thread()) or read(*given, **named),
    )
    (home / "alsobought.toml").write_text(GOOD)
    eventually(lambda: ids(reader.popular()) == ["A", "B"])
    assert threads and threading.current_thread() not in threads
