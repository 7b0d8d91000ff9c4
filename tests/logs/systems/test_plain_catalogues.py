"""Catalogues that fit no layout."""

from exports import catalogue, shown, table


def test_titles_above_the_header_are_skipped(tmp_path):
    rows = table(
        "sku | name | stock | status", "pen | Pen | 2 | active", "ink | Ink | 0", "pad | Pad | 1 | draft"
    )
    assert shown(catalogue(tmp_path, f"Stock list,,,\nProduct,Pens,,\n,,,\n{rows}"), "name") == {
        "pen": ("Pen",)
    }


def test_the_lack_of_names_and_stock_is_said(tmp_path):
    summary = catalogue(tmp_path, table("ID | Имя | В наличии?", "pen | Pen | 0")).summary
    assert "item_id='ID'" in summary
    assert "no column for catalogue.name" in summary and "no column for catalogue.in_stock" in summary


def test_a_variant_without_a_name_goes_on_from_the_row_above(tmp_path):
    rows = "pen | Pen | | true", "pen | | fine", "ink | Ink | | false", "ink | | red", " | | odd"
    items = catalogue(tmp_path, table("handle | name | sku | visible", *rows))
    assert shown(items, "name", "parent") == {"fine": ("Pen", "pen"), "odd": ("", "")}


def test_a_last_row_of_totals_is_no_item_but_a_product_called_total_is(tmp_path):
    rows = "sku | name | stock", "pen | Fine\xa0pen | 2"
    assert shown(catalogue(tmp_path, table(*rows, "Total | | 2")), "name") == {"pen": ("Fine pen",)}
    assert "Total" in shown(catalogue(tmp_path, table(*rows, "Total | Toothpaste | 2")), "name")
