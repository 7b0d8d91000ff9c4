"""Say why an item is in a list, or the one thing that keeps it out."""

from collections.abc import Callable

from alsobought.generations.tables import BUY_AGAIN
from alsobought.serving.answers import Explanation
from alsobought.serving.lookup import LookUp
from alsobought.serving.taken import Chosen

TOGETHER = {"bought-together": "bought both together", "also-viewed": "viewed both in one visit"}


def reason(chosen: Chosen, found: LookUp, *, cause: str | None, name: Callable[[str], str] = str) -> str:
    """Return the evidence for an item that was chosen. The count of users is a lower bound, as histories are capped."""
    placement = found.rules.policy.name
    if chosen.source == "cf" and placement == "buy-again":
        return "bought before"
    if cause:
        return (
            "chosen before"
            if found.index.model_id(chosen.id) == found.index.model_id(cause)
            else f"because of {name(cause)}"
        )
    if chosen.source == "cf" and found.query.item_id is not None:
        return f"at least {_users(chosen.users)} {TOGETHER.get(placement, 'chose both')}"
    if chosen.source == "popular" and placement == "popular":
        return (
            f"{_users(int(chosen.score))} chose it"
            if chosen.score and not found.rules.policy.boosts
            else "a best-seller"
        )
    return {
        "pinned": "pinned by a rule",
        "popular": "a best-seller that fills the list",
        "catalogue": "it has no recent events, and a rule lets it fill the list",
        "trending": "its share of the users is rising",
        "content": "bought with items of like name"
        if placement == "bought-together"
        else "borrowed from items of like name",
        "given": "the model cannot score it",
    }.get(chosen.source, "chosen by similar users")


def of(item: str, found: LookUp) -> Explanation:
    """`found` is a long list that was traced. Lists hold no pair below the privacy floor, so neither does this."""
    index = found.index
    about: Explanation = {"generation": found.snapshot.id, "item_id": item, "rank": None, "reason": ""}
    key, keys = index.key(item), index.keys_of([each.id for each in found.page])
    for rank, (chosen, product) in enumerate(zip(found.page, index.products(keys), strict=True), 1):
        if item == chosen.id or key == product:
            cause = found.cause(chosen)
            about |= {
                "rank": rank,
                "reason": reason(chosen, found, cause=cause),
                "score": chosen.score,
                "source": chosen.source,
            }
            if cause:
                about["because"] = cause
            if chosen.users and found.query.item_id is not None:
                about["users"] = chosen.users
            return about
    return about | {"reason": _against(item, found)}


def _against(item: str, found: LookUp) -> str:
    if found.table == BUY_AGAIN and (stored := found.past.row and found.past.row.entries(BUY_AGAIN)):
        product = found.index.model_id(item)
        bought = next((id for id in stored.ids if found.index.model_id(id) == product), item)
        if item not in (bought, product):
            return f"they bought {bought} last"
        item = bought
    return found.selection.rule_against(item) or _lack_of_evidence(found)


def _lack_of_evidence(found: LookUp) -> str:
    if found.table == BUY_AGAIN:
        return "they have not bought it, or are likelier to buy other items again"
    if not found.selection.room:
        return f"too little speaks for it to be among the first {found.selection.length:,}"
    return "too few users have chosen it"


def _users(count: int) -> str:
    return f"{count:,} user{'s' * (count != 1)}"
