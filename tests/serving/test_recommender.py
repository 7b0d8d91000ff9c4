import json

import numpy as np
import pytest
from serving_kit import ids
from shops import noon, random_rows

from alsobought import Recommender
from alsobought.cli.display import show_table
from alsobought.core.errors import Refusal


def test_number_and_text_ids_are_the_same(shop):
    shop.run("42:A; 7:A,B")
    reader = Recommender(shop.home)
    printed = json.loads(shop.cli("recommend", 42, "--json").stdout)
    assert printed["items"] == [{"item_id": "B", "score": 0.70710677, "source": "cf"}]
    assert all(reader.recommend(user) == printed for user in (42, "42", 42.0, " 42\u200b", np.int64(42)))
    assert ids(reader.recommend("042"), "cf") == []


def test_the_fill_has_real_ids_and_none_of_the_users_own(shop):
    shop.run("u1:900,800; u2:900; u3:700")
    reader = Recommender(shop.home)
    assert ids(reader.recommend("u3")) == ids(reader.recommend("u3"), "popular") == ["900", "800"]
    assert [(item["item_id"], item["source"]) for item in reader.similar(800)["items"]] == [
        ("900", "cf"),
        ("700", "popular"),
    ]
    assert ids(reader.similar(800, 1, exclude="900")) == ["700"]
    assert ids(reader.cart([900, "new"])) == ["800", "700"]


def test_items_past_the_cap_stay_out_of_the_fill(shop):
    rows = [("u1", item, "click", noon() + at) for at, item in enumerate("ABC")] + [
        ("u2", "A", "buy", noon())
    ]
    shop.run(shop.log([*rows, ("u2", "D", "buy", noon())]), "model.max_items_per_user=2")
    assert ids(Recommender(shop.home).recommend("u1")) == ["D"]


@pytest.mark.parametrize(
    "overrides",
    [(), ("model.max_items_per_user=4",), ("model.exclude=none", "model.similarity=jaccard")],
)
def test_a_cart_equals_the_batch_bit_for_bit(shop, overrides):
    rows = [(*row[:3], noon() + at) for at, row in enumerate(random_rows(2))]
    shop.run(shop.log(rows), *overrides)
    reader, lists = Recommender(shop.home), shop.lists("recommendations")
    assert len(lists) > 50
    for user, listed in lists.items():
        cart = reader.cart([item for who, item, *_ in rows if who == user])
        scored = [(item["item_id"], np.float32(item["score"])) for item in cart["items"]]
        assert scored[: len(listed)] == listed


def test_the_cause_is_the_item_that_gave_most(shop):
    shop.run(shop.log(random_rows(3)))
    reader, neighbours = Recommender(shop.home), shop.lists("neighbours")
    for user in shop.lists("recommendations"):
        for item in reader.recommend(user, explain=True)["items"]:
            gave = {own: dict(neighbours[own]).get(item["item_id"], 0) for own in reader.history(user)}
            assert gave[item["because"]] == max(gave.values()) > 0


@pytest.mark.parametrize("n", [0, -1, 1001, 2.5, "ten"])
def test_a_wrong_length_is_refused(shop, n):
    shop.run("u1:A,B")
    with pytest.raises(Refusal, match=r"^n: "):
        Recommender(shop.home).popular(n)


@pytest.mark.parametrize(
    "wrong", [["u1", "u2"], ("u1",), {"id": "u1"}, np.array([1, 2]), b"u1", None], ids=repr
)
def test_what_is_not_one_id_is_refused(shop, wrong):
    shop.run("u1:A,B")
    reader = Recommender(shop.home)
    for look_up in (reader.recommend, reader.similar, reader.history):
        with pytest.raises(Refusal, match="an id is one text or number"):
            look_up(wrong)
    with pytest.raises(Refusal, match=r"an id is one text or number|item_id: Field required"):
        reader.cart([wrong])
    with pytest.raises(Refusal, match="an id is one text or number"):
        reader.popular(exclude=[wrong])


def test_small_scores_are_not_shown_as_zero(capsys):
    show_table(["score"], [[0.5], [0.0000412], [0.0]])
    assert capsys.readouterr().out.split()[2:] == ["0.5000", "0.0000412", "0.0000"]


@pytest.mark.parametrize("command", ["similar A", "evaluate"])
def test_an_empty_home_is_explained_and_left_alone(shop, command):
    result = shop.cli(*command.split())
    assert (result.returncode, result.stdout) == (1, "")
    assert "There is no generation" in result.stderr
    assert not shop.home.exists()
