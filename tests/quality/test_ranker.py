import json
import random
import shutil
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import xgboost
from habits import ITEMS, habits, learn_quickly
from shops import Shop, noon, random_rows

from alsobought import Recommender
from alsobought.core.errors import Refusal
from alsobought.evaluation import holdout, learning
from alsobought.evaluation.backtest import Backtest
from alsobought.evaluation.examples import Examples
from alsobought.evaluation.metrics import DEPTH, Hits, padded
from alsobought.evaluation.split import Split, splits
from alsobought.generations.tables import CUSTOMER, HISTORIES, VOTES
from alsobought.models import boosting
from alsobought.models.presets import FIXED, resolve
from alsobought.serving.personal import Person
from alsobought.serving.ranked import Ranked
from alsobought.settings.model import ModelSettings
from alsobought.stores.embedded import EmbeddedSnapshot
from alsobought.stores.hbase import rows as hbase_rows
from alsobought.stores.reading import load_ranker
from alsobought_mr.events import BUY
from alsobought_mr.kernels import ranking
from alsobought_mr.ranking import linear
from alsobought_mr.ranking.features import FEATURES, Feature
from alsobought_mr.ranking.ranker import BUY_AGAIN, USERS, VISITS, Trees
from alsobought_mr.ranking.sources import SOURCES, Source, all_sources

SETTINGS = ("model.preset=auto", "model.exclude=none")
PARAMETERS = resolve(ModelSettings(exclude="none"), FIXED)
LONERS = [
    (user, item, "buy", noon() - 3 * 86_400)
    for user, items in {
        "loner": ["mug", "secret", "i1"],
        "ann": ["pair", "shared"],
    }.items()
    for item in items
]


@pytest.fixture(scope="module", autouse=True)
def small_shops_learn():
    with pytest.MonkeyPatch.context() as patch:
        learn_quickly(patch)
        yield


@pytest.fixture(scope="module")
def shop(tmp_path_factory, small_shops_learn):
    shop = Shop(tmp_path_factory.mktemp("ranked"), *SETTINGS)
    shop.run(shop.log(habits() + LONERS))
    return shop


def frame(rows):
    events = pl.DataFrame(rows, schema=["user", "item", "behaviour", "time"], orient="row")
    return events.with_columns(pl.lit(BUY, pl.UInt8).alias("behaviour"), pl.col("time") * 10**6)


def ids(answer):
    return [item["item_id"] for item in answer["items"]]


def test_the_compiled_trees_agree_with_the_library():
    rng = np.random.default_rng(0)
    features = rng.integers(0, 9, (1300, len(FEATURES))).astype(np.float32) / 7
    wanted = features[:, 0] * features[:, 5] + (features[:, 9] > 1) + rng.normal(0, 0.1, len(features))
    options = {"max_depth": ranking.DEPTH, "base_score": 0, "min_child_weight": 100, "nthread": 1}
    booster = xgboost.train(options, xgboost.DMatrix(features, wanted), 10)
    trees = Trees.of(
        json.loads(
            json.dumps(boosting.of_weights({"lift": 2}, sources={}) | boosting.plain(booster, [*FEATURES]))
        )
    )
    used = features.T[[[*FEATURES].index(name) for name in trees.features]]
    ours = ranking.tree_sums(used, trees.blend, trees.split, trees.threshold, trees.leaf)
    lift = features[:, [*FEATURES].index("lift")]
    assert ours == pytest.approx(booster.inplace_predict(features) + 2 * lift / (1 + lift), abs=1e-5)


def test_the_blend_finds_the_weights_by_which_people_choose_and_drops_what_does_not_help():
    rng, names = np.random.default_rng(0), [*FEATURES]
    features = rng.random((len(names), 3000, 41), np.float32)
    votes, linear = features[0], features[names.index("linear")]
    features[names.index("two_hop_votes")] *= 0
    odds = np.sqrt(votes + 0.05) * np.exp(3 * linear / (1 + linear))
    labels = rng.multinomial(1, odds.astype(float) / odds.sum(1, float, keepdims=True)).ravel()
    examples = boosting.TrainingSet.drawn(
        features.reshape(len(names), -1), sizes=np.full(3000, 41), labels=labels, queries=np.ones(3000, bool)
    )
    model = boosting.blend([examples], sources=all_sources())
    assert model["blend"]["linear"] == pytest.approx(3, abs=0.6) and abs(model["blend"]["votes"]) < 0.6
    assert [*model["sources"]] == ["votes", "linear", "best_sellers"]
    trees = boosting.grow([examples], model)
    assert "linear" in boosting.grow([examples], trees)["sources"]
    without = boosting.grow([examples], trees | {"split": [["votes"] * 14 + ["linear"]]})
    assert "linear" not in [*without["sources"], *Trees.of(without).features]


@pytest.mark.parametrize(("surging_items", "has_trees"), [(2, False), (100, True)])
def test_trees_get_no_credit_for_a_few_lucky_items(surging_items, has_trees):
    """Half of the people choose the candidate that surges, which the votes put last. The rest choose none."""

    def period(queries=400, size=20):
        number, chooses = np.tile(np.arange(size, dtype=np.int32), (queries, 1)), np.arange(queries) < 200
        number[:, -1] += np.arange(queries) % surging_items
        features = np.zeros((len(FEATURES), queries, size), np.float32)
        features[0], labels = 1, np.tile(np.arange(size) == size - 1, queries)
        features = features.reshape(len(FEATURES), -1)
        features[[*FEATURES].index("surge")] = labels
        sizes, targets = (
            np.full(queries, size),
            (np.arange(queries), np.where(chooses, number[:, -1], 1000 + np.arange(queries))),
        )
        return Examples(
            sources=all_sources(),
            lots=np.arange(queries),
            targets=targets,
            sizes=sizes,
            number=number.ravel(),
            features=features,
            training=boosting.TrainingSet.drawn(features, sizes=sizes, labels=labels, queries=chooses),
            unranked=Hits(padded(number.ravel(), sizes=sizes, length=DEPTH), *targets),
        )

    model = learning._choose([period(), period()]).trees
    assert bool(model and model["leaf"]) == has_trees


def test_the_candidates_votes_are_the_sums_of_their_lists():
    split = next(splits(frame(habits(users=150, days=2)), threads=1))
    asked = holdout.of_kind(USERS, split, PARAMETERS).among(True, 1)
    [found] = Backtest(split, asked).candidates(PARAMETERS, sources=all_sources(), features=FEATURES)
    own = split.fit(PARAMETERS).numbers(
        asked.known.sort("time", descending=True)["item"].unique(maintain_order=True)
    )
    expected = np.zeros(ITEMS)
    for ago, voter in enumerate(own):
        entries = found.batch.lists.rows(np.array([voter]))
        expected[entries["number"]] += entries["vote"] * (entries["number"] != voter) / (ago + 1)
    number = found.number.tolist()
    assert len(set(number)) == len(number) and {*own, *np.argsort(-expected)[:10]} <= set(number)
    assert found.features(["votes"])[0] == pytest.approx(expected[number] / expected.max(), rel=1e-4)


def test_it_learns_for_each_kind_of_query_and_says_what_it_added(shop):
    quality = shop.live.manifest.quality
    assert all(quality["tuning"]["ranker"][kind]["used"] for kind in (USERS, VISITS))
    assert quality["tuning"]["ranker"][BUY_AGAIN]["questions"] > 200
    ndcg = {row["model"]: row["value"] for row in quality["evaluation"] if row["metric"] == "ndcg"}
    assert ndcg["model"] > ndcg["unranked"]
    visit = ids(Recommender(shop.settings()).cart(["i10", "i11"], 50))
    assert "i10" in visit[:5] and "i11" not in visit[:5]


def test_it_gains_nothing_on_a_shuffled_future():
    events = frame(habits())
    is_future = pl.col("time") >= next(splits(events, threads=1)).cut
    shuffled = events.filter(is_future).with_columns(
        item=pl.format("i{}", pl.int_range(pl.len()).shuffle(0) % ITEMS)
    )
    learned = learning.learn(pl.concat([events.filter(~is_future), shuffled]), PARAMETERS, threads=1)
    assert learned.keys() >= {USERS, VISITS}
    assert not any(each.trees for each in learned.values())
    assert learned[USERS].ranked < 0.05


def test_a_visit_is_asked_about_only_what_came_after_it():
    rows = [("old", item, "buy", 0) for item in "abc"] + [
        ("new", item, "buy", at) for at, item in enumerate("aba", 9)
    ]
    examples = holdout.of_kind(VISITS, Split(frame(rows), cut=1, threads=1), PARAMETERS)
    known = dict(examples.known.sort("time").group_by("user").agg(pl.col("item").str.join()).iter_rows())
    assert {(known[user], item) for user, item in examples.targets["user", "item"].rows()} == {
        ("a", "b"),
        ("ab", "a"),
    }


def test_shards_threads_and_the_order_of_lines_change_nothing(shop, tmp_path):
    other, rows = Shop(tmp_path, *SETTINGS, "resources.shards=5", "resources.cores=1"), habits() + LONERS
    random.Random(0).shuffle(rows)
    other.run(other.log(rows))
    assert other.live.ranker()[0] == shop.live.ranker()[0]
    assert other.tables() == shop.tables()


class Remote(EmbeddedSnapshot):
    """This hands out one item's list at a time, as a store across a network does."""

    def whole(self, table):
        return None


@pytest.mark.parametrize("snapshot_of", [EmbeddedSnapshot, Remote])
def test_ranking_on_the_spot_gives_the_nightly_lists(shop, snapshot_of):
    snapshot = snapshot_of(shop.live)
    for user, stored in list(shop.lists("recommendations").items())[:100]:
        [row] = snapshot.rows(CUSTOMER, [user])
        best = Person.of_history(snapshot, row.entries(HISTORIES)).ranked.entries
        assert list(zip(best.ids, best.columns["score"], strict=True))[:10] == stored


def test_a_new_source_and_a_new_feature_reach_training_the_nightly_lists_and_requests(tmp_path, monkeypatch):
    """Only the source offers the rarest item, and only the feature knows which items people go back to."""

    def rarest(batch):
        users = len(batch.profiles)
        return {"size": np.full(users, 1), "number": np.full(users, len(batch.items.rows) - 1)}

    def goes_back(found):
        return (found.entry >= 0) * found.item_rows["repeat_rate"]

    monkeypatch.setitem(SOURCES, "rarest", Source(rarest, most=1))
    monkeypatch.setitem(FEATURES, "goes_back", Feature(goes_back))
    shop = Shop(tmp_path, *SETTINGS, "model.top_n=200")
    shop.run(shop.log([*habits(), ("loner", "zither", "buy", noon() - 7 * 86_400)]))
    trees = json.loads(shop.live.ranker()[0])["trees"]
    assert all("goes_back" in Trees.of(trees[kind]).features for kind in (USERS, VISITS))
    assert "zither" in dict(shop.lists("recommendations")["u1"])
    snapshot = EmbeddedSnapshot(shop.live)
    visit = {name: np.zeros(1, np.int32) for name in ("visits_ago", "days_ago", "events", "behaviour")}
    visit |= {"weight": np.ones(1, np.float32), "hidden": np.zeros(1, bool)}
    assert "zither" in Ranked(snapshot, snapshot.ranker(), kind=VISITS, ids=["i1"], history=visit).entries.ids


def test_a_ranker_of_format_1_still_ranks_as_on_its_night(tmp_path):
    """The archive has the live generation of a run on `habits()`."""
    shop = Shop(tmp_path, *SETTINGS)
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "ranker-format-1.tar.gz", shop.folder)
    test_ranking_on_the_spot_gives_the_nightly_lists(shop, EmbeddedSnapshot)


def test_a_ranker_of_a_newer_format_is_refused(shop):
    document, rows = shop.live.ranker()
    with pytest.raises(Refusal, match="newer"):
        load_ranker(json.dumps(json.loads(document) | {"format": 99}).encode(), rows)


@pytest.mark.parametrize("snapshot_of", [EmbeddedSnapshot, Remote])
def test_an_item_past_the_cap_still_leads_to_others_and_is_their_reason(shop, snapshot_of):
    snapshot = snapshot_of(shop.live)
    numbers = np.array([each.columns["number"][0] for each in snapshot.item_lists(VOTES, ["i110", "i7"])])
    model = linear.plain(["i110", "i7"], listed=np.array([[1], [0]]), weights=np.ones((2, 1)))
    document, rows = shop.live.ranker()
    changes = {
        "trees": {USERS: boosting.of_weights({"linear": 3}, sources=all_sources())},
        "linear": model | {"numbers": numbers.tolist()},
    }
    blend = load_ranker(json.dumps(json.loads(document) | changes).encode(), rows)
    history = {name: np.zeros(1, np.int32) for name in ("visits_ago", "days_ago", "events", "behaviour")}
    history |= {"weight": np.zeros(1, np.float32), "hidden": np.ones(1, bool)}
    ranked = Ranked(snapshot, blend, kind=USERS, ids=["i110"], history=history)
    assert ranked.entries.ids[0] == "i7" and ranked.entries.columns["personal"][0]
    assert ranked.cause(ranked.entries.columns["number"][0]) == "i110"


def test_a_visit_moves_a_stored_users_ranked_list(shop):
    recommender = Recommender(shop.settings())
    items = recommender.cart(["i110"], 60, user="loner", explain=True)["items"]
    assert {"i1", "i110"} <= {item.get("because") for item in items}
    assert sum(item["score"] for item in items) <= 1


def test_lists_that_are_fetched_one_by_one_rank_as_the_whole_table_does(shop, monkeypatch):
    def answers():
        recommender = Recommender(shop.settings())
        visits = [["i10", "i11", "i10"], ["i3", "unknown", "i150"], ["unknown"]]
        return [
            recommender.cart(visit, 120, user=user, explain=True) for visit in visits for user in (None, "u1")
        ]

    expected = answers()
    monkeypatch.setattr(EmbeddedSnapshot, "whole", lambda self, table: None)
    assert answers() == expected


def test_the_rows_for_hbase_hold_the_whole_ranker(shop, monkeypatch):
    monkeypatch.setattr(hbase_rows, "PAGE_BYTES", 100)
    document, traits = shop.live.ranker()
    record = {name: cell for page in hbase_rows.ranker_pages(document, traits) for name, cell in page.items()}
    assert hbase_rows.ranker(record)[0] == document and np.array_equal(hbase_rows.ranker(record)[1], traits)


def test_reasons_name_the_item_itself_or_one_that_led_to_it(shop):
    items = Recommender(shop.settings()).cart(["i10", "unknown", "i110"], 150, explain=True)["items"]
    assert len({item["item_id"] for item in items}) == 150
    assert all(one["score"] >= next["score"] for one, next in pairwise(items))
    because = {item["item_id"]: item.get("because") for item in items}
    assert [because[item] for item in ("i10", "i12", "i110", "i112")] == ["i10", "i10", "i110", "i110"]
    assert all(("because" in item) == (item["source"] == "cf") for item in items)


def test_no_visit_gives_away_the_basket_of_an_item_with_few_buyers(shop):
    recommender = Recommender(shop.settings())
    mug, pair = (recommender.cart([item], 150)["items"] for item in ("mug", "pair"))
    assert [item["item_id"] for item in mug if item["source"] == "cf"] == ["mug"]
    assert [(item["item_id"], item["score"]) for item in mug[1:]] == [
        (item["item_id"], item["score"]) for item in pair[1:]
    ]


def test_it_can_be_turned_off_and_rolls_back_with_its_generation(shop):
    ranked, recommender = shop.live, Recommender(shop.settings())
    before = recommender.cart(["i10", "i11"])
    shop.run(shop.folder / "logs", "model.ranker=false", force=True)
    assert shop.live.ranker() is None and ids(recommender.cart(["i10", "i11"])) != ids(before)
    for with_ranker, without in zip(before["items"], recommender.cart(["i10", "i11"])["items"], strict=True):
        assert 1 / 10 < with_ranker["score"] / without["score"] < 10
    assert shop.cli("rollback", ranked.id).returncode == 0
    assert recommender.cart(["i10", "i11"]) == before


@pytest.mark.parametrize("seed", range(4))
def test_sparse_and_odd_logs_learn_nothing_and_do_not_fail(seed):
    rows = random_rows(seed, count=3 * 6**seed, users=1 + 40 * seed, days=1 + seed)
    events = frame(rows).with_columns(behaviour=pl.lit(seed % 2 * BUY, pl.UInt8))
    assert learning.learn(events, replace(PARAMETERS, exclude="bought"), threads=1) == {}


def test_best_sellers_do_not_bury_what_a_new_item_borrows(tmp_path):
    names = "".join(f"i{n},Kind{n}\n" for n in range(ITEMS))
    (file := tmp_path / "c.csv").write_text(f"id,name\n{names}new,Kind80\n")
    shop = Shop(tmp_path, *SETTINGS, f"catalogue.path={file}")
    shop.run(shop.log(habits()))
    listed = Recommender(shop.settings()).cart([{"item_id": "new", "behaviour": "click"}], 2)["items"]
    assert shop.live.manifest.model.ranker
    assert [each["item_id"] for each in listed] == ["new", "i80"]
