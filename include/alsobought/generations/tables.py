"""The tables of a generation. Export, Parquet, Hive, HBase, SQL and `forget` all follow from this one list."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True, eq=False)
class Ids:
    """A column of text ids. A generation stores them as the numbers of one of its dictionaries."""

    column: str
    dictionary: str

    @property
    def are_people(self) -> bool:
        return self.dictionary != "items"


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    name: str
    key: Ids
    entry: Ids | None
    """Each key has a ranked list of these. Without them, the table is one ranking of its keys."""
    columns: dict[str, str] = field(default_factory=lambda: {"score": "FLOAT"})
    """The further columns that are shown, with their types in Hive."""
    published: bool = True
    """Whether it goes to HDFS, Hive and HBase."""

    @property
    def people(self) -> list[Ids]:
        return [ids for ids in (self.key, self.entry) if ids and ids.are_people]


ITEM, CUSTOMER = Ids("item_id", "items"), Ids("user_id", "customers")
WITH_COUNTS = {"score": "FLOAT", "cooccurrence": "INT"}

NEIGHBOURS = Table(name="neighbours", key=ITEM, entry=Ids("neighbour_id", "items"), columns=WITH_COUNTS)
USER_NEIGHBOURS = Table(
    name="user-neighbours",
    key=Ids("user_id", "users"),
    entry=Ids("neighbour_id", "users"),
    columns=WITH_COUNTS,
    published=False,
)
RECOMMENDATIONS = Table(name="recommendations", key=CUSTOMER, entry=ITEM)
HISTORIES = Table(name="histories", key=CUSTOMER, entry=ITEM, columns={})
"""Only the API reads this table. It shows no columns, so it is not exported."""
POPULARITY = Table(name="popularity", key=ITEM, entry=None, columns={"users": "BIGINT"})

TRENDING = Table(name="trending", key=ITEM, entry=None)
BOUGHT_TOGETHER = replace(NEIGHBOURS, name="bought-together")
ALSO_VIEWED = replace(NEIGHBOURS, name="also-viewed")
BUY_AGAIN = replace(RECOMMENDATIONS, name="buy-again")
VOTES = replace(NEIGHBOURS, name="votes", columns={})
"""These lists score users and carts. They hold weaker evidence than may be shown."""
VARIANTS = Table(name="variants", key=ITEM, entry=None, columns={})
"""Where variants are pooled, this ranks the ids that the logs use. A list shows a product's best-selling variant."""

PLACEMENTS = {
    "similar": NEIGHBOURS,
    "bought-together": BOUGHT_TOGETHER,
    "also-viewed": ALSO_VIEWED,
    "for-you": RECOMMENDATIONS,
    "buy-again": BUY_AGAIN,
    "popular": POPULARITY,
    "trending": TRENDING,
}
"""The table that each built-in placement shows."""
TABLES = {table.name: table for table in (*PLACEMENTS.values(), USER_NEIGHBOURS, HISTORIES, VOTES, VARIANTS)}
RANKER = "ranker"
"""A generation that has a ranker keeps it in this folder, beside its tables."""
RECOMMENDED = "recommended"
"""This folder says how many customers' lists each item was on when the generation was built."""


def published() -> list[Table]:
    return [table for table in exported().values() if table.published]


def exported() -> dict[str, Table]:
    return {name: table for name, table in TABLES.items() if table.columns}
