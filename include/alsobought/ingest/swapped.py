"""Find a day whose user and item columns are swapped, by the ids of the shop's other days."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing

from alsobought.backends import Storage
from alsobought.core import remedies
from alsobought.ingest.separation import Piece
from alsobought_mr.logs.sorting import Sample

FEWEST_ROWS = 8
"""Fewer rows than this can fall into any pattern by chance."""


def sample_of(piece: Piece, storage: Storage) -> Sample:
    with closing(piece.blocks(storage)) as found:
        return Sample.of(piece.part.day, found)


def _votes_of(sample: Sample) -> Counter[str]:
    """Return 1 for each id that is only an item here, and -1 for each that is only a user."""
    votes = Counter(set(sample.items))
    votes.subtract(set(sample.users))
    return votes


def reasons(new: Mapping[str, Sequence[Sample]], *, stored: Sequence[Sample]) -> dict[str, str]:
    """Return why each log with a swapped day must be set aside. Of just two new days, either could be the wrong one."""
    days = [sample for samples in new.values() for sample in samples]
    if not stored and len(days) < 3:
        return {}
    votes: Counter[str] = Counter()
    for sample in (*stored, *days):
        votes.update(_votes_of(sample))
    return {
        name: f"{name} seems to have its user and item columns swapped on {sample.day}: its users are items on "
        f"other days, and its items are not. Mend it, or take it as it is with {remedies.control('force')}."
        for name, samples in new.items()
        for sample in reversed(samples)
        if _is_swapped(sample, votes)
    }


def _is_swapped(sample: Sample, votes: Counter[str]) -> bool:
    own = _votes_of(sample)

    def roles(ids: list[str]) -> tuple[int, int]:
        """Count the rows whose id is mostly an item on the other days, and mostly a user."""
        others = [votes[id] - own[id] for id in ids]
        return sum(vote > 0 for vote in others), sum(vote < 0 for vote in others)

    (crossed_users, straight_users), (straight_items, crossed_items) = (
        roles(sample.users),
        roles(sample.items),
    )
    crossed, straight = crossed_users + crossed_items, straight_users + straight_items
    return (
        len(sample.users) >= FEWEST_ROWS and 4 * crossed_users > len(sample.users) and crossed > 4 * straight
    )
