import datetime as dt
import re
from html.parser import HTMLParser

from shops import DAY, clicks, random_rows

from alsobought.core.home import Home
from alsobought.generations import history
from alsobought.overview import render
from alsobought.overview.facts import Facts
from alsobought.overview.shelves import Shelves

NEXT = DAY + dt.timedelta(1)
NASTY = "<b>x</b>"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if re.search("src|href", name)]

    def handle_data(self, data):
        self.text += data


def test_the_report_is_one_file_in_which_the_shops_words_stay_text(shop):
    catalogue = shop.log([("item_id", "name"), ("i0", "<script>alert(1)</script>")], "../catalogue.csv")
    shop.run(shop.log([*random_rows(1), *clicks(f"u1:{NASTY}; u2:{NASTY}"), ["<img src=x> cut"]]))
    out = shop.folder / "out" / "report.html"
    done = shop.cli("report", "--out", out, "--set", f"catalogue.path={catalogue}")
    assert done.returncode == 0, done.stderr
    page = Page(out.read_text())
    for words in (shop.live.id, "<script>alert(1)</script>", "<img src=x> cut", "malformed: 1", "603"):
        assert words in page.text
    assert page.tags.count("svg") >= 3
    assert not {"script", "img", "b", "link"} & set(page.tags)
    assert not page.addresses
    for kind in ("item", "user"):
        assert "b" not in Page(render.page(shop.settings(), kind, f'"{NASTY}')).tags


def test_the_look_up_has_categories_only_if_the_catalogue_does(shop):
    catalogue = shop.log([("item_id", "category"), ("B", "Drinks")], "../catalogue.csv")
    shop.run("u1:A,B,C; u2:A")
    assert "Category" not in render.page(shop.settings(), "item", "A")
    assert "Drinks" in render.page(shop.settings(f"catalogue.path={catalogue}"), "item", "A")


def test_a_report_of_nothing_says_what_to_do(shop):
    done = shop.cli("report", "--out", shop.folder / "report.html")
    assert (done.returncode, "alsobought run" in done.stderr) == (1, True)
    assert not (shop.folder / "report.html").exists()


def test_a_list_is_compared_with_the_previous_generations(shop):
    shop.run(shop.log(clicks("u1:A,B,C,D; u2:A,B,C; u3:A,B")))
    shop.run(shop.log(clicks("u1:A,C,B,E; u2:A,C,B; u3:A,C", NEXT), "next.csv"), "model.window_days=1")
    shelf = Shelves(shop.settings(), shop.live.id).for_item("A")
    assert [(item["item_id"], shelf.rise(item)) for item in shelf.items] == [("C", 1), ("B", -1), ("E", None)]
    assert [item["item_id"] for item in shelf.dropped] == ["D"]
    assert re.search("because of [AC]", Page(render.page(shop.settings(), "user", "u3")).text)


def test_quality_outlives_the_generations(shop):
    measured = {}
    for seed, day in enumerate((DAY, NEXT)):
        log = shop.log(random_rows(seed, 4000, users=400, day=day, days=10), f"{day}.csv")
        shop.run(log, "retention.generation_hours=0", force=True)
        rows = shop.live.manifest.quality["evaluation"]
        [measured[day]] = (row["value"] for row in rows if (row["model"], row["metric"]) == ("model", "ndcg"))
    assert len(list(shop.home.glob("generations/*"))) == 1
    assert [night.day for night in history.nights(Home(shop.home))] == [DAY, NEXT]
    assert Facts(shop.settings(), shop.live).quality["This model"] == measured
    assert "Best-sellers" in Page(render.report(shop.settings())).text
