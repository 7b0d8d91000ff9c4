"""How a generation lies in HBase, and how it is read back. `alsobought_mr.hbase.cells` makes the rows of lists."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic_core import from_json, to_json

from alsobought.generations import upgrades
from alsobought.generations.generation import Generation
from alsobought.generations.tables import (
    CUSTOMER,
    HISTORIES,
    ITEM,
    NEIGHBOURS,
    POPULARITY,
    RECOMMENDATIONS,
    Table,
)
from alsobought.stores.reading import RANKED_ITEMS, Entries
from alsobought_mr.hbase.cells import MAIN_CELLS, Cells
from alsobought_mr.parsing.text import ID_LIMIT
from alsobought_mr.records import arrays

FORMAT = 2
ITEMS, USERS = "item_recommendations", "user_recommendations"
GENERATIONS, POINTER = "recommendation_generations", "live_generation"
COLLECTED = "collected"
LIVE, COLLECTS = b"live", b"cf:collects"
"""The pointer's row, and its cell that says that the table of collected events is in use."""
HBASE_TABLES = {ITEM: ITEMS, CUSTOMER: USERS}
MAIN_TABLES = {ITEM: NEIGHBOURS, CUSTOMER: RECOMMENDATIONS}
PAGE_ITEMS, PAGE_BYTES = 10_000, 1_000_000
TYPES = {
    "number": np.int32,
    "cooccurrence": np.int32,
    "behaviour": np.uint8,
    "events": np.uint8,
    "personal": bool,
    "hidden": bool,
    "starts_visit": bool,
}


def key(id: str, generation: str) -> bytes:
    """An id longer than any that is stored is cut, still too long to match, since HBase would refuse the key."""
    return f"{id[: ID_LIMIT + 1]}\0{generation}".encode(errors="surrogatepass")


def _cell(table: Table) -> bytes:
    return b"cf:popular" if table == POPULARITY else f"cf:{table.name}".encode()


def item_cells(table: Table) -> list[bytes]:
    """Name the cells that hold an item's list in this table."""
    return list(MAIN_CELLS) if table == NEIGHBOURS else [_cell(table)]


class StoredList(NamedTuple):
    """Its ids are kept as JSON, which takes a sixth of the memory of strings and is quick to read again."""

    ids: bytes
    columns: arrays.Arrays

    @classmethod
    def of(cls, cells: Cells, table: Table) -> Self:
        ids, scores, detail = MAIN_CELLS
        if table == MAIN_TABLES[table.key]:
            text = cells[ids]
            columns = {"score": from_json(cells[scores]), **from_json(cells[detail], cache_strings=False)}
            columns.pop("history", None)
        else:
            if table == HISTORIES:
                columns = from_json(cells[detail], cache_strings=False)["history"]
            else:
                columns = from_json(cells.get(_cell(table), b'{"id":[]}'), cache_strings=False)
            text = to_json(columns.pop("id"))
        typed = {name: np.array(each, TYPES.get(name, np.float32)) for name, each in columns.items()}
        return cls(text, upgrades.histories(typed) if table == HISTORIES else typed)

    def entries(self) -> Entries | None:
        ids = from_json(self.ids, cache_strings=False)
        return Entries(ids, self.columns) if ids else None


@dataclass(slots=True)
class HBaseRow:
    cells: Cells

    def entries(self, table: Table) -> Entries | None:
        return StoredList.of(self.cells, table).entries()


def pages(generation: Generation, table: Table) -> Iterator[Cells]:
    """Yield a ranking as cells of the generation's own record."""
    items, columns = generation.dictionary(ITEM.dictionary), generation.ranking(table)
    for at in range(0, min(len(columns["number"]), RANKED_ITEMS), PAGE_ITEMS):
        page = {name: column[at : at + PAGE_ITEMS].tolist() for name, column in columns.items()}
        page["id"] = items.text(page["number"]).to_list()
        yield {_cell(table) + b"%09d" % at: json.dumps(page, ensure_ascii=False).encode()}


def ranker_key(generation: str) -> str:
    """The ranker has a row of its own among the generations, so that reading a ranking does not fetch it."""
    return f"{generation}/ranker"


def ranker_pages(document: bytes, traits: np.ndarray) -> Iterator[Cells]:
    yield {b"cf:ranker": document}
    for at in range(0, len(traits), PAGE_BYTES):
        yield {b"cf:traits%012d" % at: traits[at : at + PAGE_BYTES].tobytes()}


def ranker(record: Cells) -> tuple[bytes, np.ndarray]:
    pages = (record[name] for name in sorted(record) if name.startswith(b"cf:traits"))
    return record[b"cf:ranker"], np.frombuffer(b"".join(pages), np.uint8)


def ranking(record: Cells, table: Table) -> Entries:
    found = [json.loads(record[name]) for name in sorted(record) if name[:-9] == _cell(table)]
    columns = {
        name: [each for page in found for each in page[name]] for name in (found[0] if found else ["id"])
    }
    ids = columns.pop("id")
    return Entries(
        ids,
        {
            "number": np.arange(len(ids)),
            **{
                name: np.array(each, np.float32 if name == "score" else None)
                for name, each in columns.items()
            },
        },
    )
