"""Rules beside a plain reading of the catalogue, in look-ups and in exports."""

import json
import random
from collections import Counter

import pytest
from serving_kit import eventually, ids
from shops import Shop, random_rows

from alsobought import Recommender
from alsobought.core.errors import Refusal

rng = random.Random(4)
PRODUCTS = {
    f"i{n}": {
        "category": rng.choice(["Kitchen > Mugs", "Kitchen > Pans", "Garden, Gifts", "Gifts"]),
        "brand": rng.choice(["Acme", "Zenith", "A.c+me"]),
        "price": rng.randrange(100, 4000) / 100,
        "countries": rng.choice(["DE", "AT, DE", "DEN", ""]),
        "model": f"m{n // 3}",
        "stock": int(n % 7 != 3),
    }
    for n in range(38)
}


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    lines = [["sku", "name", *PRODUCTS["i0"]]]
    for id, product in PRODUCTS.items():
        lines.append(
            [id, f"={id}", *{**product, "price": f"{product['price']:.2f} €".replace(".", ",")}.values()]
        )
    (folder / "c.csv").write_text(
        "".join(";".join(map(str, line)) + "\n" for line in lines), encoding="utf-8"
    )
    shop = Shop(folder, f"catalogue.path={folder / 'c.csv'}")
    shop.run(shop.log(random_rows(2)))
    return shop


@pytest.fixture(scope="module")
def reader(shop):
    return Recommender(shop.settings())


@pytest.mark.parametrize(
    ("rules", "allows"),
    [
        ({}, lambda product: product["stock"]),
        ({"category": "kitchen"}, lambda product: product["category"].startswith("Kitchen")),
        ({"category": ["Kitchen>Mugs", "Gifts"]}, lambda product: "Pans" not in product["category"]),
        ({"filter": ["brand=a.c+me", "Brand=Zenith"]}, lambda product: product["brand"] != "Acme"),
        ({"category": "Gifts", "filter": "category=Garden"}, lambda product: "Garden" in product["category"]),
        ({"filter": "brand!=Acme"}, lambda product: product["brand"] != "Acme"),
        ({"filter": ["price>=10", "price<25.5"]}, lambda product: 10 <= product["price"] < 25.5),
        ({"filter": "countries=DE"}, lambda product: product["countries"] in ("DE", "AT, DE")),
    ],
)
def test_a_filter_leaves_the_allowed_items_in_their_order(reader, rules, allows):
    for ask, about in ((reader.recommend, ["u1"]), (reader.similar, ["i1"]), (reader.popular, [])):
        expected = [id for id in ids(ask(*about, 100)) if allows(PRODUCTS[id])]
        assert ids(ask(*about, 100, **rules)) == expected != []
    assert set(ids(reader.popular(100))) == {id for id, product in PRODUCTS.items() if product["stock"]}


def test_prices_are_read_as_people_type_them(shop, tmp_path):
    prices = {
        "Rs. 499": 499,
        "Fr. 20.50": 20.5,
        "$.99": 0.99,
        "1.299.000": 1_299_000,
        "1,299.00": 1299,
        "7,5 €": 7.5,
    }
    (file := tmp_path / "c.csv").write_text(
        "id;price\n" + "".join(f"i{n};{text}\n" for n, text in enumerate(prices)), encoding="utf-8"
    )
    reader = Recommender(shop.settings(f"catalogue.path={file}"))
    for n, price in enumerate(prices.values()):
        assert ids(reader.popular(filter=[f"price>={price}", f"price<={price}"])) == [f"i{n}"]


def test_pins_boosts_and_limits(reader):
    assert ids(reader.similar("i1", pin=["i3", "i30", "i1", "i39"]), "pinned") == ["i30"]
    plain = [each for each in reader.similar("i1", 100)["items"] if each["source"] == "cf"]
    plain.sort(key=lambda each: -each["score"] * (2 if PRODUCTS[each["item_id"]]["brand"] == "Zenith" else 1))
    assert ids(reader.similar("i1", 100, boost="brand=Zenith*2"), "cf") == ids({"items": plain})
    for column, most, rule in (("category", 2, {"max_per_category": 2}), ("model", 1, {"one_per": "Model"})):
        seen, expected = Counter(), []
        for id in ids(reader.similar("i1", 100)):
            values = PRODUCTS[id][column].split(", ")
            if all(seen[value] < most and value != PRODUCTS["i1"]["model"] for value in values):
                seen.update(values)
                expected.append(id)
        assert ids(reader.similar("i1", 100, **rule)) == expected


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ({"filter": "colour=red"}, "no column 'colour'"),
        ({"filter": "price<cheap"}, "number"),
        ({"boost": "x"}, "factor"),
    ],
)
def test_a_wrong_rule_is_explained(reader, rules, cause):
    with pytest.raises(Refusal, match=cause):
        reader.popular(**rules)


def test_saved_rules_take_effect_and_a_mistake_keeps_the_last_good_ones(shop):
    reader, file = Recommender(shop.settings()), shop.home / "alsobought.toml"
    best = ids(reader.popular(1))[0]
    try:
        file.write_text(
            f'[rules]\nblock = ["{best}"]\n[placements.cheap]\nlist = "popular"\nfilter = "price<9"\n'
        )
        eventually(lambda: best not in ids(reader.popular()))
        assert reader.popular(placement="cheap") == reader.popular(filter="price<9")
        file.write_text("[rules]\nblok = []\n")
        eventually(lambda: "rules" in reader.reloader.problems)
        assert best not in ids(reader.popular())
    finally:
        file.unlink()


def test_an_export_has_the_lists_and_names_of_the_site(shop, reader):
    rules = ["--set", "placements.mail.list=for-you", "--set", "placements.mail.filter=brand=Acme"]
    exported = [json.loads(line) for line in shop.cli("export", "mail", *rules).stdout.splitlines()]
    for user in ("u1", "u2", "u3"):
        listed = [(row["item_id"], row["name"]) for row in exported if row["user_id"] == user]
        assert (
            listed == [(id, f"={id}") for id in ids(reader.recommend(user, filter="brand=Acme"), "cf")] != []
        )
    pairs = shop.cli("export", "neighbours", "--format", "csv").stdout
    assert ",'=i1," in pairs
    assert "'=i3," not in pairs
