"""Write tables as shop systems export them, and say what was made of them."""

import csv
import io

from alsobought.catalogue import reading
from alsobought.settings.serving import Catalogue


def table(header, *rows, separator=","):
    """The header and the rows have ` | ` between their cells. A short row is padded."""
    names = header.split(" | ")
    cells = ([cell.strip() for cell in f" {row} ".split("|")] for row in rows)
    writer = csv.writer(file := io.StringIO(), delimiter=separator)
    writer.writerows(
        [names, *([cell.replace("¦", "|") for cell in row] + [""] * (len(names) - len(row)) for row in cells)]
    )
    return file.getvalue()


def facts(taken, *fields):
    """Return each stored row's user, item and behaviour, and some more of its fields, as a line."""
    rows = (row for row in taken.rows if row["behaviour"] != "sign-in")
    names = ("user", "item", "behaviour", *fields)
    assert not taken.rejected
    return sorted(" ".join(str(row[name]) for name in names if row.get(name) is not None) for row in rows)


def catalogue(folder, text, known_ids=(), **settings):
    (file := folder / "products.csv").write_text(text, newline="")
    return reading.read(file, Catalogue(**settings), known_ids=known_ids)


def shown(items, *columns):
    """Return some columns of each item that is on sale, by its id."""
    return {
        id: tuple(rest) for id, *rest in items.table.filter("in_stock").select("item_id", *columns).rows()
    }
