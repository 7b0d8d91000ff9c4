"""What `run` shows of its lists, so that postage or a wrong catalogue is seen at once."""

from contextlib import suppress
from itertools import islice

import numpy as np

from alsobought.cli.display import show_table
from alsobought.core.errors import Problem
from alsobought.generations.archive import Archive
from alsobought.generations.tables import BUY_AGAIN, ITEM, RECOMMENDED
from alsobought.serving.answers import Item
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

    # Postage and fees are in many orders, so they are among the best-sellers and lead many lists of `buy-again`.
    built = Archive(settings.home).get(generation).at_home()
    ids, counts = (
        built.dictionary(ITEM.dictionary),
        {"for-you": arrays.load(built.folder / RECOMMENDED)["lists"]},
    )
    if BUY_AGAIN in built.tables:
        again = built.lists(BUY_AGAIN)
        counts["buy-again"] = np.bincount(
            again.columns["number"][again.start[again.size > 0]], minlength=len(ids)
        )
    rows = []
    for placement, lists in counts.items():
        most = np.argsort(-lists, kind="stable")[: min(100, np.count_nonzero(lists))]
        customers = dict(zip(ids.text(most), lists[most].tolist(), strict=True))
        shown = ((id, item) for id in customers for item in _as_shown(recommender, id))
        for id, item in islice(shown, 5):
            product = recommender.product(id)
            rows.append([id, product.name if product else item.get("name"), customers[id], placement])
    if rows:
        print()
        show_table(["most recommended", "name", "customers", "in"], rows)
        print("If one of these is postage or a fee, add its id to rules.block.")


def _as_shown(recommender: Recommender, id: str) -> list[Item]:
    """Return the item or one of its variants, unless the rules hide it."""
    return [each for each in recommender.popular(1, pin=[id])["items"] if each["source"] == "pinned"]
