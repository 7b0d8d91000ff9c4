import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shops import Shop, clicks, noon, random_rows
from textbook import assert_classic

from alsobought.core.errors import Refusal

MODELS = st.fixed_dictionaries(
    {
        "algorithm": st.sampled_from(["item", "user"]),
        "similarity": st.sampled_from(["cosine", "jaccard"]),
        "max_items_per_user": st.sampled_from([0, 3, 50]),
        "max_users_per_item": st.sampled_from([0, 4]),
        "neighbours": st.sampled_from([1, 3, 100]),
        "top_n": st.sampled_from([1, 2, 10]),
        "min_similarity": st.sampled_from([0, 0.05, 0.2]),
        "exclude": st.sampled_from(["seen", "bought", "none"]),
    }
).map(lambda model: [f"model.{key}={value}" for key, value in model.items()])


@settings(max_examples=25)
@given(seed=st.integers(0, 1000), model=MODELS)
def test_results_equal_a_brute_force_count(tmp_path_factory, seed, model):
    shop, rows = Shop(tmp_path_factory.mktemp("shop")), random_rows(seed, days=3)
    shop.run(shop.log(rows), *model)
    assert_classic(shop, rows, *model)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 1000),
    model=MODELS,
    share=st.sampled_from([1, 0.7]),
    shards=st.integers(1, 40),
    cores=st.integers(1, 4),
    files=st.integers(1, 6),
)
def test_shards_line_order_and_files_change_nothing(
    tmp_path_factory, seed, model, share, shards, cores, files
):
    plain, other = (
        Shop(tmp_path_factory.mktemp("shop"), *model, f"model.sample_share={share}") for _ in range(2)
    )
    rows = random_rows(seed, days=3)
    plain.run(plain.log(rows))
    random.Random(seed).shuffle(rows)
    for number in range(files):
        folder = other.log(rows[number::files], f"{number}.csv").parent
    other.run(folder, f"resources.shards={shards}", f"resources.cores={cores}")
    assert other.tables() == plain.tables()


def test_histories_longer_than_a_block_give_the_same_results(shop, monkeypatch):
    for script in ("histories", "similarity", "recommend"):
        monkeypatch.setattr(f"alsobought_mr.{script}.BLOCK_ENTRIES", 100)
    monkeypatch.setattr("alsobought_mr.popularity.BLOCK_ROWS", 100)
    rows = random_rows(1, count=3000, users=12, items=400)
    shop.run(shop.log(rows), "model.max_items_per_user=0", "model.neighbours=20")
    assert_classic(shop, rows, "model.max_items_per_user=0", "model.neighbours=20")


def test_repeats_are_not_counted_as_users(shop):
    shop.run("u1:A,A,B; u2:A,B")
    assert shop.table("neighbours").rows() == [("A", 1, "B", 1.0, 2), ("B", 1, "A", 1.0, 2)]


def test_seen_items_are_removed_before_the_cut(shop):
    shop.run("u1:A,B; u2:A,B; u3:A,B,C", "model.top_n=1")
    assert [item for item, _ in shop.lists("recommendations")["u1"]] == ["C"]


def test_lists_are_in_order(shop):
    shop.run("u1:A,B; u2:A,B; u3:A,C; u4:A")
    assert shop.lists("recommendations")["u4"] == [("B", pytest.approx(0.5**0.5)), ("C", 0.5)]


def test_impressions_count_for_neither_popularity_nor_cooccurrence(shop):
    shop.run(shop.log([*clicks("u1:A,B"), ("u2", "A", "pv", noon()), ("u3", "A", "pv", noon())]))
    assert shop.lists("neighbours")["A"] == [("B", 1.0)]


def test_users_in_separate_files_make_one_pair(shop):
    shop.log(clicks("u1:A,B"), "a.csv")
    shop.run(shop.log(clicks("u2:A,B"), "b.csv").parent)
    assert shop.table("neighbours").rows() == [("A", 1, "B", 1.0, 2), ("B", 1, "A", 1.0, 2)]


def test_no_shared_user_fails_and_leaves_the_live_generation(shop):
    live = shop.run("u1:A,B; u2:A")["generation"]
    with pytest.raises(Refusal, match=r"neighbours=0.*no two items share a user"):
        next_day = [(f"u{n}", f"i{n}", "click", noon() + 86_400) for n in range(65_000)]
        shop.run(shop.log(next_day), "model.window_days=1")
    assert shop.live.id == live


def test_a_threshold_that_nothing_reaches_is_named(shop):
    with pytest.raises(Refusal, match=r"model\.min_similarity"):
        shop.run("u1:A,B; u2:A", "model.min_similarity=0.9")


def test_a_score_equal_to_the_threshold_stays(shop):
    shop.run("; ".join(["u0:A,B", *(f"a{n}:A; b{n}:B" for n in range(19))]))
    assert shop.lists("neighbours")["A"] == [("B", pytest.approx(0.05))]


def test_sampling_keeps_about_its_share_and_still_hides_what_was_seen(shop):
    rows = random_rows(3, count=6000, users=400, items=200)
    report = shop.run(shop.log(rows), "model.sample_share=0.3")
    seen = {(user, item) for user, item, *_ in rows}
    assert shop.counters(report, "histories")["interactions"] / len(seen) == pytest.approx(0.3, abs=0.03)
    assert not seen & set(shop.table("recommendations").select("user_id", "item_id").rows())


def test_a_robot_is_capped_and_a_universal_item_is_counted(shop):
    robot = [("robot", f"r{n}", "click", noon() + n % 1000) for n in range(200_000)]
    everyone = [(f"u{n}", item, "click", noon()) for n in range(20_000) for item in ("bag", f"i{n % 50}")]
    stages = {stage["name"]: stage["counters"] for stage in shop.run(shop.log(robot + everyone))["stages"]}
    assert stages["histories"]["users_capped"] == 1
    assert stages["histories"]["pairs"] == 50 * 49 + 20_000 * 2
    assert len(shop.lists("neighbours")["bag"]) == 50
