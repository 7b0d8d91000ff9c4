"""The parameters of a model. The defaults are the classic model, and docs/settings.md explains each."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from alsobought_mr.events import BUY, CLICK, DISLIKE

PAGE_LENGTH = 40
"""A list that only fills an item's page, and casts no votes, has at most so many entries."""
BEHAVIOUR_WEIGHTS = ("click_weight", "fav_weight", "cart_weight", "buy_weight")


@dataclass(frozen=True, kw_only=True)
class Weights:
    """With these defaults, every user who has two items counts as 1 for that pair."""

    click_weight: float = 1
    fav_weight: float = 1
    cart_weight: float = 1
    buy_weight: float = 1
    half_life_days: float = 0
    length_penalty: float = 0
    other_visit_weight: float = 1
    backward_weight: float = 1
    distance_decay: float = 0
    shrinkage: float = 0
    popularity_boost: float = 0
    voter_boost: float = 0
    trend_boost: float = 0
    vote_power: float = 1
    voter_decay: float = 0
    own_vote: float = 0


@dataclass(frozen=True, kw_only=True)
class Parameters(Weights):
    preset: str = "classic"
    algorithm: str = "item"
    similarity: str = "cosine"
    window_days: int = 90
    neighbours: int = 100
    top_n: int = 10
    min_similarity: float = 0.05
    max_items_per_user: int = 50
    max_users_per_item: int = 1000
    sample_share: float = 1
    exclude: str = "seen"
    trend_days: float = 7
    min_shared_users: int = 1
    min_voter_users: int = 1
    borrowing: float = 0
    placements: tuple[str, ...] = ()
    ranker: bool = False
    pools_variants: bool = False
    """Whether the events of a product's variants count as the product's."""
    scores_shares: bool = False
    """Whether a user's score for an item is its share of all their votes, on the scale of a ranker's scores."""
    now: int = 0
    """Ages are counted from this time."""
    trending_days: float = 7
    """`trending` compares the last period of this length with the one before."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "placements", tuple(self.placements))  # JSON has only lists.

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Take the parameters from a task or a manifest, and ignore any other key."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def unweighted(self) -> Self:
        """Return the parameters for finding similar users, which has no weights and builds no other table."""
        return replace(
            self,
            **vars(Weights()),
            min_shared_users=1,
            min_voter_users=1,
            borrowing=0,
            placements=(),
            ranker=False,
            scores_shares=False,
        )

    @property
    def voting_table(self) -> str:
        """The lists that vote are a table of their own if they differ from those on item pages."""
        differ = (
            max(self.min_shared_users, self.min_voter_users) > 1
            or self.own_vote
            or self.borrowing
            or self.ranker
            or self.scores_shares
        )
        return "votes" if differ else "neighbours"

    @property
    def item_tables(self) -> list[str]:
        return [
            "neighbours",
            *(name for name in ("bought-together", "also-viewed") if name in self.placements),
        ]

    @property
    def page_length(self) -> int:
        return min(self.neighbours, PAGE_LENGTH)

    @property
    def counts_suffice(self) -> bool:
        """Tell whether pairs can simply be counted, which is quicker than weighing them."""
        unweighted = vars(Weights()).items() <= vars(self).items()
        return unweighted and self.similarity != "bm25" and self.voting_table == "neighbours"

    def hides(self, behaviour: Any) -> Any:
        """Tell which of a user's own items, given by their strongest behaviours, stay off that user's list."""
        return behaviour >= {"seen": CLICK, "bought": BUY, "none": DISLIKE}[self.exclude]
