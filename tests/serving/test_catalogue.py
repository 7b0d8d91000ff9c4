import polars as pl
import pytest
from serving_kit import ids
from shops import Shop

from alsobought import Recommender
from alsobought.catalogue import reading as catalogue_format
from alsobought.core.errors import Refusal
from alsobought.settings.serving import Catalogue as Options

CLEAN = 'item_id,name,category,in_stock\n007,"Café, 12"" wide",Home,true\n8,Tea,,false\n'
ROWS = [("007", 'Café, 12" wide', "Home", True), ("8", "Tea", "", False)]
SHELVES = (
    "sku,name,category,stock\nA,Apple,Fruit,1\nB,Bread,Bakery,{}\nC,Cherry pie,Bakery,1\nE,Éclair,Bakery,1\n"
)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("shop"))
    shop.run("u1:A,B; u2:A,B; u3:A,C; u4:A; u5:D; u6:D; u7:E")
    return shop


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN.replace("\n", "\r\n") + ",,,\r\n\r\n", "cp1252"),
        (CLEAN.replace("\n", "\r"), "utf-8"),
        (
            'sep=;\nStock Code;Description;Category;In Stock\n007;Café, 12" wide;Home;Yes\n8.0;Tea;;No',
            "utf-8",
        ),
        (
            'Price\tTitle\tSKU\tDepartment\tQty\n1\tCafé, 12" wide\t 007\tHome\t1,200\n2\tTea\t8\t\t0\n',
            "utf-16",
        ),
        (
            'id, name, category, availability\n8, Old, x, \n8, Tea, , out of stock\n007, "Café, 12"" wide", Home,',
            "utf-8",
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, text, encoding):
    (file := tmp_path / "c.csv").write_bytes(text.encode(encoding))
    assert (
        catalogue_format.read(file, Options(encoding=encoding.removesuffix("-sig"))).table[:, :4].rows()
        == ROWS
    )


@pytest.mark.parametrize(
    "text",
    [
        "ID,Type,Name,In stock?,Stock,Categories\n1,simple,Cap,1,,Hats\n2,simple,Tea,0,,Food\n",
        "sku,product_type,categories,name,qty,is_in_stock\n1,bundle,Hats,Cap,0.0000,1\n2,simple,Food,Tea,3,0\n",
        "product_id,name,category,stock_quantity\n1,Cap,Hats,NULL\n2,Tea,Food,0\n",
        "sku;name;category;stock;w, h, d, cm, in\n1;Cap;Hats;1\xa0200;\n2;Tea;Food;0,00;\n",
        f"id,name,category,stock,html\n1,Cap,Hats,#N/A,{'x' * 200_000}\n2,Tea,Food,0,\n",
    ],
    ids=lambda text: text[:20],
)
def test_exports_of_shop_systems(tmp_path, text):
    (file := tmp_path / "c.csv").write_text(text)
    assert catalogue_format.read(file, Options()).table[:, :4].rows() == [
        ("1", "Cap", "Hats", True),
        ("2", "Tea", "Food", False),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "product_id,sku,name,in_stock\n1,A,Apple,yes\n2,B,Bread,no\n3,C,Pie,yes\n",
        "sku,store_view_code,name,product_online,is_in_stock\nA,,Apple,1,1\nA,fr,Pomme,,\nB,,Bread,1,0\nB,fr,,,\n"
        "C,,Pie,1,1\nD,,Date,2,1\n",
        "Handle,Title,Variant SKU,Variant Inventory Qty,Status\na,Apple,A,1,active\np,Pie,B,0,active\np,,C,2,\np,,,,\n"
        "d,Date,D,3,draft\nd,,E,3,\n",
        "source_code,sku,name,quantity\nnorth,A,Apple,4\nsouth,A,Apple,0\nnorth,B,Bread,0\nsouth,C,Pie,1\n",
        "ID,SKU,Name,Published,In stock?\n1,A,Apple,1,1\n2,B,Bread,-1,1\n3,C,Pie,1,backorder\n",
        "sku,name,stock,image_source\nA,Apple,1,x\nB,Bread,5,x\nB,Bread,0,y\nC,Pie,1,x\n",
    ],
    ids=["other ids", "store views", "variants", "warehouses", "drafts", "updates"],
)
def test_only_what_is_on_sale_is_shown_and_under_its_own_name(built, tmp_path, text):
    (file := tmp_path / "c.csv").write_text(text)
    shown = Recommender(built.settings(f"catalogue.path={file}")).popular()["items"]
    assert [(each["item_id"], each["name"]) for each in shown] == [("A", "Apple"), ("C", "Pie")]


def test_a_catalogue_of_another_shop_is_refused(built, tmp_path):
    (file := tmp_path / "c.csv").write_text("sku,name\n1,Tea\n")
    with pytest.raises(Refusal, match="none of its ids"):
        Recommender(built.settings(f"catalogue.path={file}"))


def test_a_large_file_is_prepared_once_and_outlives_a_bad_one(built, tmp_path):
    (file := tmp_path / "c.csv").write_text(
        "sku,name\nA,Apple\n" + "".join(f"{n},Other\n" for n in range(100_000))
    )
    settings = built.settings(f"catalogue.path={file}")
    prepared = Recommender(settings).reloader.current().catalogue.file
    inode = prepared.stat().st_ino
    assert (Recommender(settings).product("99999").name, prepared.stat().st_ino) == ("Other", inode)
    file.write_text(file.read_text() + "cut")
    reader = Recommender(settings)
    assert (reader.product("A").name, "1 fields" in reader.reloader.problems["catalogue"]) == ("Apple", True)


def test_settings_name_the_columns(built, tmp_path):
    (file := tmp_path / "c.csv").write_text("ID,SKU,商品名称,Bestand\nB,b-1,面包,0\nC,c-1,樱桃,2\n")
    named = [
        f"catalogue.{each}" for each in (f"path={file}", "item_id=id", "name=商品名称", "in_stock=Bestand")
    ]
    [item] = Recommender(built.settings(*named)).similar("A", 1)["items"]
    assert (item["item_id"], item["name"]) == ("C", "樱桃")
    with pytest.raises(Refusal, match="no column 'Aisle'"):
        Recommender(built.settings(*named, "catalogue.category=Aisle"))


@pytest.mark.parametrize("header", ["parent_id", "item_group_id", "Parent", "Handle", "Modell"])
def test_a_variant_has_its_products_id(built, tmp_path, header):
    (file := tmp_path / "c.csv").write_text(f"sku,{header}\nA,7.0\nB,7\nC,\nD,0\n")
    named = ["catalogue.parent=Modell"] * (header == "Modell")
    catalogue = Recommender(built.settings(f"catalogue.path={file}", *named)).reloader.current().catalogue
    assert dict(catalogue.parents().rows()) == {"A": "7", "B": "7", "C": None, "D": None}


def test_parquet_with_typed_columns(tmp_path):
    pl.DataFrame({"product_id": [10, 9], "available": [False, None]}).write_parquet(tmp_path / "c.parquet")
    assert catalogue_format.read(tmp_path / "c.parquet", Options()).table[:, :4].rows() == [
        ("10", "", "", False),
        ("9", "", "", True),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no column of ids"),
        (b"A,Apple\n", "no column of ids"),
        (b"id,name\n", "no items"),
        (b"id,name\n1,Caf\xe9\n", "catalogue.encoding"),
        (b"id,name,stock\n1,Salt, fine,1\n", "line 2 has 4 fields"),
        (b"id,name,stock\n1,Sa", "line 2 has 2 fields"),
        (b'id,name\n1,"Sa', "unexpected end"),
        (b"id,stock\n1,maybe\n", "'maybe'"),
        (b"id\n1.23457E+18\n", "spreadsheet"),
    ],
)
def test_an_unusable_file_is_explained(tmp_path, content, cause):
    (file := tmp_path / "c.csv").write_bytes(content)
    with pytest.raises(Refusal, match=cause):
        catalogue_format.read(file, Options())


def test_names_categories_and_stock(built, tmp_path):
    (file := tmp_path / "c.csv").write_text(SHELVES.format(0))
    reader = Recommender(built.settings(f"catalogue.path={file}"))
    assert [(item["item_id"], item["name"]) for item in reader.similar("A")["items"]] == [
        ("C", "Cherry pie"),
        ("E", "Éclair"),
    ]
    partial = Recommender(built.settings(f"catalogue.path={file}", "catalogue.show_missing=true"))
    assert ids(partial.similar("A")) == ["C", "D", "E"]
    assert (
        ids(reader.recommend("u4", category=" bakery"))
        == ids(reader.popular(category="Bakery"))
        == ["C", "E"]
    )
    assert ids(reader.popular(category="Toys")) == []
    assert reader.cart(["A"], explain=True)["items"][0]["because_name"] == "Apple"
    assert [product.item_id for product in reader.search("PIE ch")] == ["C"]
    assert reader.search("(") == []
    with pytest.raises(Refusal, match=r"catalogue\.path"):
        Recommender(built.home).popular(category="Bakery")


def test_the_table_shows_names_as_plain_text(built, tmp_path):
    (file := tmp_path / "c.csv").write_text("id,name\nA,Apple\nB,[bold]Bread\x1b[2J\n")
    lines = built.cli("recommend", "u4", "--set", f"catalogue.path={file}").stdout.splitlines()
    assert lines[3].split() == ["1", "B", "[bold]Bread", "[2J", "0.7071", "cf", "Apple"]
