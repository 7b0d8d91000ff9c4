"""What `run` shows of its lists, so that postage or a wrong catalogue is seen at once."""

from contextlib import suppress

import numpy as np

from alsobought.cli.display import show_table
from alsobought.core.errors import Problem
from alsobought.generations.archive import Archive
from alsobought.generations.tables import ITEM, RECOMMENDED
from alsobought.serving.recommender import Recommender
from alsobought.settings import Settings
from alsobought.stores.embedded import EmbeddedStore
from alsobought_mr.records import arrays


def show_samples(settings: Settings, generation: str) -> None:
    with suppress(Problem):  # The run has already said what is wrong with the catalogue.
        _show(settings, generation)


def _show(settings: Settings, generation: str) -> None:
    # The generation need not have gone live, so it is read where it was built.
    recommender = Recommender(settings, generation=generation, store=EmbeddedStore(settings.home))
    best_sellers = recommender.popular(100)["items"]
    samples = [best_sellers[at] for at in (0, 1, 9, 99) if at < len(best_sellers)]

    def names(item: str) -> str:
        return "; ".join(
            each.get("name") or each["item_id"] for each in recommender.similar(item, 3)["items"]
        )

    print()
    show_table(
        ["item", "goes with"],
        [[each.get("name") or each["item_id"], names(each["item_id"])] for each in samples],
    )

    built = Archive(settings.home).get(generation)
    lists = arrays.load(built.folder / RECOMMENDED)["lists"]
    most = np.argsort(-lists, kind="stable")[: min(100, np.count_nonzero(lists))]
    counts = dict(zip(built.dictionary(ITEM.dictionary).text(most), lists[most].tolist(), strict=True))
    allowed = [
        each
        for each in recommender.popular(len(counts) or 1, pin=counts)["items"]
        if each["item_id"] in counts
    ]
    if allowed:
        print()
        rows = [[each["item_id"], each.get("name"), counts[each["item_id"]]] for each in allowed[:5]]
        show_table(["most recommended", "name", "customers"], rows)
        print("If one of these is postage or a fee, add its id to rules.block.")
