"""Find items by the words of their names or ids."""

import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought.generations.tables import POPULARITY
from alsobought.stores.reading import Snapshot
from alsobought_mr.parsing.text import normalise_id

ACCENTS = "[\u0300-\u036f'\u2018\u2019\u02bc]"
"""These are dropped, and so are apostrophes."""
LETTERS = {"ß": "ss", "ł": "l", "ø": "o", "đ": "d", "æ": "ae", "œ": "oe", "\u0131": "i"}
"""These have no accent that Unicode can take off."""


def users_of(snapshot: Snapshot) -> dict[str, int]:
    """Return the number of users of each item that the store ranks."""
    ranking = snapshot.ranking(POPULARITY)
    return dict(zip(ranking.ids, ranking.columns["users"].tolist(), strict=True))


def matches(words: str, *, catalogue: Catalogue | None, users: dict[str, int]) -> pl.Series:
    """Return the ids of all items whose name or id has every word, whatever the case and the accents.

    The item with exactly this id comes first. Items that have the words whole come next, so that "milk" finds
    milk before buttermilk. Within each group, the best-sellers come first.
    """
    words = normalise_id(words).encode(errors="replace").decode()
    if not (wanted := pl.select(_folded(pl.lit(words))).item().split()):
        return pl.Series(dtype=pl.String)
    items = pl.DataFrame(
        [list(users), list(users.values())], {"id": pl.String, "users": pl.Int64}, orient="col"
    )
    named = catalogue.frame() if catalogue else pl.DataFrame(schema={"id": pl.String, "name": pl.String})
    if catalogue and "parent" in catalogue.columns:  # The model counts the users of a variant's product.
        variants = catalogue.parents().drop_nulls()
        unnamed = variants.join(named, left_on="parent", right_on="id", how="anti")["parent"].implode()
        pooled = variants.join(items.rename({"id": "parent"}), on="parent").drop("parent")
        items = pl.concat([items.filter(~pl.col("id").is_in(unnamed)), pooled]).unique("id", keep="first")
    text = pl.col("text")
    are_whole = (text.str.contains(rf"(^|\W){pl.escape_regex(word)}($|\W)") for word in wanted)
    found = (
        named.lazy()
        .join(items.lazy(), on="id", how="full", coalesce=True)
        .with_columns(text=_folded(pl.concat_str("name", "id", separator=" ", ignore_nulls=True)))
        .filter(text.str.contains(word, literal=True) for word in wanted)
        .sort(
            [pl.col("id") == words, pl.all_horizontal(are_whole), "users", "text", "id"],
            descending=[True, True, True, False, False],
            nulls_last=True,
        )
    )
    return found.select("id").collect().to_series()


def _folded(text: pl.Expr) -> pl.Expr:
    return (
        text.str.normalize("NFKD").str.replace_all(ACCENTS, "").str.to_lowercase().str.replace_many(LETTERS)
    )
