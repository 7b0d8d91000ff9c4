"""Settings for the model and for the checks that a generation must pass."""

from typing import Literal

from pydantic import Field

from alsobought.settings.section import Section, Several


class ModelSettings(Section):
    """A key whose default is None gets its value from the preset."""

    preset: Literal["auto", "classic"] = "auto"
    """`auto` weighs the events and learns a ranker. Any other `model` key that is set overrides the preset."""
    algorithm: Literal["item", "user"] = "item"
    """Recommend from the neighbours of a user's items, or from similar users. Item neighbours are built either way."""
    similarity: Literal["cosine", "jaccard", "llr", "bm25"] = "cosine"
    """How co-occurrence becomes a score; `llr` is the log-likelihood ratio."""
    window_days: int | None = Field(None, ge=0)
    """How many days of events the model uses, ending with its own day; 0 uses all. Auto: what fits. Classic: 90."""
    neighbours: int | None = Field(None, ge=1, le=10_000)
    """Length of a neighbour list. Classic: 100."""
    top_n: int = Field(10, ge=1, le=1_000)
    """Length of a user's list."""
    min_similarity: float | None = Field(None, ge=0)
    """Neighbours that score less are dropped. Classic: 0.05."""
    max_items_per_user: int | None = Field(None, ge=0)
    """Only a user's newest items count; 0 lifts the cap. Classic: 50."""
    max_users_per_item: int = Field(1000, ge=0)
    """In the user-based model only an item's newest users count; 0 lifts the cap."""
    sample_share: float = Field(1, gt=0, le=1)
    """The share of user-item pairs that the model uses. They are chosen by hash."""
    exclude: Literal["seen", "bought", "none"] | None = None
    """Which of a user's own items are never recommended to them. Auto: `bought`. Classic: `seen`."""
    placements: Several[Literal["bought-together", "also-viewed", "buy-again", "trending"]] | None = None
    """The placements to build besides `similar`, `for-you` and `popular`. Auto: all four. Classic: none."""
    min_shared_users: int | None = Field(None, ge=1)
    """An item's page shows only items that share this many users with it. Auto: 2. Classic: 1."""
    min_voter_users: int | None = Field(None, ge=1)
    """An item with fewer users casts no votes, and gets none from a weak pair. Auto: 3. Classic: 1."""
    borrowing: float | None = Field(None, ge=0)
    """An item with this many users takes half its list from items with similar names. Auto: 10. Classic: 0."""
    ranker: bool | None = None
    """Set this to false to stop `auto` from learning a ranker, which it uses where that beats the sum of the votes."""
    click_weight: float | None = Field(None, gt=0, le=10)
    """What an item counts if the user only clicked it. Classic: 1."""
    fav_weight: float | None = Field(None, gt=0, le=10)
    """What an item counts if the user's strongest behaviour was to mark it as a favourite. Classic: 1."""
    cart_weight: float | None = Field(None, gt=0, le=10)
    """What an item counts if the user's strongest behaviour was to put it in the cart. Classic: 1."""
    buy_weight: float | None = Field(None, gt=0, le=10)
    """What an item counts if the user bought it. Classic: 1."""
    half_life_days: float | None = Field(None, ge=0)
    """The age at which an interaction counts half; 0 turns time decay off. Classic: 0."""
    length_penalty: float | None = Field(None, ge=0, le=2)
    """A user's pairs are divided by their number of items to this power. Classic: 0."""
    other_visit_weight: float | None = Field(None, ge=0, le=10)
    """What a pair from consecutive visits counts, where a pair from one visit counts 1. Classic: 1."""
    backward_weight: float | None = Field(None, ge=0, le=1)
    """A further factor for a neighbour that came in an earlier visit than the item. Classic: 1."""
    distance_decay: float | None = Field(None, ge=0, le=4)
    """A pair is divided by the distance between its visits to this power. Classic: 0."""
    shrinkage: float | None = Field(None, ge=0, le=10_000)
    """A score that rests on C users is multiplied by C / (C + shrinkage). Classic: 0."""
    popularity_boost: float | None = Field(None, ge=-1, le=1)
    """A vote is multiplied by the neighbour's number of users to this power. Classic: 0."""
    voter_boost: float | None = Field(None, ge=-1, le=1)
    """A vote is multiplied by the voting item's number of users to this power. Classic: 0."""
    trend_boost: float | None = Field(None, ge=0, le=2)
    """A vote is multiplied by how recent the neighbour's users are, to this power. Classic: 0."""
    trend_days: float | None = Field(None, gt=0)
    """The half-life by which `trend_boost` judges what is recent. Classic: 7."""
    vote_power: float | None = Field(None, gt=0, le=2)
    """Votes are raised to this power; under 1, many weak votes beat one strong vote. Classic: 1."""
    voter_decay: float | None = Field(None, ge=0, le=4)
    """The items of a user's n-th newest visit vote with a weight of 1 / n to this power. Classic: 0."""
    own_vote: float | None = Field(None, ge=0, le=10_000)
    """The vote that each of a user's items casts for itself, unless `model.exclude` hides it. Classic: 0."""


class QualitySettings(Section):
    min_volume_share: float = Field(0.2, ge=0, le=1)
    """A day with less than this share of a usual day's events is not published; 0 turns the check off."""
    min_ndcg_share: float = Field(0.5, ge=0, le=1)
    """A generation with clearly less than this share of the live one's NDCG is not published; 0 turns the check off."""
    min_coverage_share: float = Field(0.25, ge=0, le=1)
    """A generation with less than this share of the live one's coverage is not published; 0 turns the check off."""
