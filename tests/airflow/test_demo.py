import json
import re
from pathlib import Path

import pytest

from alsobought.core.errors import Refusal
from alsobought.core.home import Home
from alsobought.feedback.journal import Event, Journal
from alsobought.tools import demo
from alsobought.tools.demo import show
from alsobought.tools.homes import open_home


def test_the_demo_keeps_out_of_a_shops_own_home(shop):
    shop.run("u1:A,B; u2:A")
    before = shop.live.id
    done = shop.cli("demo")
    assert done.returncode == 1
    assert "--home" in done.stderr
    assert shop.live.id == before
    assert not (shop.home / "demo").exists()


@pytest.mark.parametrize(
    "overrides",
    [["input.user=CustomerID"], ["airflow.logs=/data"], ["backend=hadoop", "hive.host=hive.invalid"]],
)
def test_the_demo_keeps_away_from_a_shops_own_settings(shop, overrides):
    with pytest.raises(Refusal, match="must not mix"):
        show.check_room(shop.settings(*overrides))


def test_a_run_that_took_nothing_in_leaves_room_for_the_demo(shop):
    with pytest.raises(Refusal):
        shop.run(shop.folder / "misspelt.csv")
    show.check_room(shop.settings())


def test_a_log_dropped_among_the_demos_is_neither_mixed_in_nor_deleted(shop):
    own = shop.log([("u1", "A", "buy", 1700000000)], "../home/demo/logs/mine.csv")
    demo.settings_file(shop.home).touch()
    for words in (["demo", "--remove"], ["run", own]):
        assert "mine.csv is not one of the demo's logs" in shop.cli(*words).stderr
    assert own.exists()


@pytest.mark.parametrize("words", [["run", "misspelt.csv"], ["up", "--set", "airflow.logs=misspelt"]])
def test_a_misspelt_path_does_not_cost_the_demo(shop, words):
    Home(shop.home).demo.mkdir(parents=True)
    demo.settings_file(shop.home).touch()
    done = shop.cli(*words)
    assert (done.returncode, "no file or folder misspelt" in done.stderr) == (1, True)
    assert demo.is_in(shop.home)


def test_events_that_were_sent_to_the_demo_leave_with_it(shop):
    home = Home(shop.home)
    home.demo.mkdir(parents=True)
    demo.settings_file(shop.home).touch()
    api = Journal(home)

    def send(item):
        api.add_events(lambda: [Event("ann", "", item, "buy", 1700000000 * 10**6, "", None, None, "")])

    send("of the demo")
    demo.remove(shop.home)
    send("of the shop")
    shop.run("u1:A,B; u2:A")
    assert {item for _, item, *_ in shop.events()} == {"A", "B", "of the shop"}


def test_an_earlier_or_moved_demo_keeps_its_settings_beneath_the_users(shop):
    Home(shop.home).demo.mkdir(parents=True)
    demo.settings_file(shop.home).write_text(demo.SETTINGS.format(logs='"/elsewhere/demo/logs"'))
    Home(shop.home).settings.write_text("[airflow]\ngrace_minutes = 5\n")
    settings = open_home(shop.home, None, ["placements.product-page.max_per_category=2"])
    assert (settings.airflow.logs, settings.airflow.grace_minutes) == (str(shop.home / "demo/logs"), 5)
    assert not demo.in_the_way(settings)
    page = settings.placements["product-page"]
    assert (page.list, page.max_per_category) == ("bought-together", 2)
    demo.remove(shop.home)
    assert not shop.settings().placements


@pytest.mark.slow
def test_the_demo_replaces_an_earlier_one_runs_the_dag_and_gives_way(shop):
    shop.always = []
    shop.run(
        shop.log([(user, "stale", "buy", 1700000000) for user in "ab"], "../home/demo/logs/groceries-0.csv")
    )
    demo.write_settings(shop.home)
    first = shop.cli("demo")
    assert first.returncode == 0, first.stderr
    assert "stale" not in {item for _, item, *_ in shop.events()}
    [spaghetti] = (line for line in first.stdout.splitlines() if line.startswith("  Spaghetti"))
    assert "Pasta sauce" in spaghetti
    for readme in Path(__file__).parents[2].glob("README*.md"):
        shown = re.search(r"\$ make demo.*?\n(.*?)  \.\.\.", readme.read_text(encoding="utf-8"), re.DOTALL)
        assert shown[1] in first.stdout
    assert "84.51°" in first.stdout
    assert Path(re.search(r"ids are in (.*)", first.stdout)[1]).is_file()
    assert len(first.stderr.splitlines()) < 30
    [cake_mix] = json.loads(shop.cli("popular", "-n", 1, "--category", "layer cake mix", "--json").stdout)[
        "items"
    ]
    assert "Frosting" in shop.cli("similar", cake_mix["item_id"], "--placement", "product-page").stdout
    rows = shop.live.manifest.quality["evaluation"]
    ndcg = {row["model"]: row["value"] for row in rows if row["metric"] == "ndcg"}
    assert ndcg["model"] >= ndcg["classic"]
    together = shop.live.manifest.quality["placements"]["bought-together"]
    assert together["ndcg"] > together["popular"]
    with pytest.raises(Refusal, match="holds the demo"):
        demo.keep_apart(shop.settings("airflow.logs=/data"))

    own = shop.log([("u1", "A", "buy", 1700000000), ("u1", "B", "buy", 1700000000)])
    done = shop.cli("run", own, "--set", "model.window_days=0")
    assert done.returncode == 0, done.stderr
    assert sorted(shop.table("popularity")["item_id"]) == ["A", "B"]
    assert shop.settings().catalogue.path is None
