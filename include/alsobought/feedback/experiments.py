"""Deal people into the arms of an experiment, and say what their purchases show.

The intervals are asymptotic confidence sequences (Waudby-Smith and others, 2021), which hold however often one looks.
"""

import hashlib
import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import BaseModel

ALPHA = 0.05
PLANNED_PEOPLE = 10_000
"""The intervals are tightest at about so many people."""
CAP_QUANTILE = 0.99
"""One person counts for at most this quantile of what buyers spent."""
FEWEST_BUYERS = 30
"""With fewer in two arms together, their difference is too lumpy to judge."""
UNEVEN_P = 0.001


def arm_of(experiment: str, arms: Sequence[str], person: str) -> str:
    digest = hashlib.blake2b(f"{experiment}\0{person}".encode(errors="replace"), digest_size=8).digest()
    return arms[int.from_bytes(digest) % len(arms)]


class Arm(BaseModel):
    people: int
    buyers: int
    revenue: float
    per_person: float
    """The capped revenue for each person or, where there are no prices, the share of buyers."""
    interval: tuple[float, float] | None = None
    """By how much `per_person` exceeds the control's, from at least to at most."""

    @property
    def range(self) -> str:
        return "{:+.3g} to {:+.3g}".format(*self.interval) if self.interval else ""


class Outcome(BaseModel):
    arms: dict[str, Arm]
    leader: str | None
    measure: str
    cap: float | None
    in_several_arms: int
    """These people are in none of the figures."""
    is_uneven: bool
    verdict: str


def outcome(
    people: Mapping[str, int], spent: Mapping[str, np.ndarray], *, in_several_arms: int = 0
) -> Outcome:
    """`people` is by arm, with the control first. `spent` has the revenue of each of an arm's buyers."""
    everyone = np.concatenate([np.zeros(0), *spent.values()])
    cap = float(np.quantile(everyone[everyone > 0], CAP_QUANTILE)) if everyone.any() else None
    values = {arm: spent[arm].clip(max=cap) if cap else np.ones(len(spent[arm])) for arm in people}
    pairs = len(people) * (len(people) - 1) // 2

    def interval(arm: str, other: str) -> tuple[float, float] | None:
        if min(people[arm], people[other]) < 2 or len(values[arm]) + len(values[other]) < FEWEST_BUYERS:
            return None
        means = [values[each].sum() / people[each] for each in (arm, other)]
        variance = sum(
            ((values[each] ** 2).sum() / people[each] - mean**2) / (people[each] - 1)
            for each, mean in zip((arm, other), means, strict=True)
        )
        width = math.sqrt(max(variance, 0)) * _spread(people[arm] + people[other], alpha=ALPHA / pairs)
        return float(means[0] - means[1] - width), float(means[0] - means[1] + width)

    intervals = {pair: interval(*pair) for pair in itertools.permutations(people, 2)}
    beaten = {pair for pair, found in intervals.items() if found and found[0] > 0}
    is_uneven, control = _is_uneven(list(people.values())), next(iter(people))
    ahead = (
        arm for arm in people if pairs and all((arm, other) in beaten for other in people if other != arm)
    )
    leader, measure = (
        None if is_uneven else next(ahead, None),
        "revenue for each person" if cap else "share of buyers",
    )
    verdict = "No arm is ahead by more than chance could explain. Let it run."
    if is_uneven:
        verdict = "The arms' sizes differ too much for chance, so the figures cannot be trusted. Check the storefront."
    elif leader:
        verdict = f"{leader} leads in {measure}, by more than chance could explain."
    arms = {
        arm: Arm(
            people=count,
            buyers=len(spent[arm]),
            revenue=round(float(spent[arm].sum()), 6),
            per_person=float(values[arm].sum()) / max(count, 1),
            interval=intervals.get((arm, control)),
        )
        for arm, count in people.items()
    }
    return Outcome(
        arms=arms,
        leader=leader,
        measure=measure,
        cap=cap,
        in_several_arms=in_several_arms,
        is_uneven=is_uneven,
        verdict=verdict,
    )


def _spread(people: int, *, alpha: float) -> float:
    """Return how many standard errors an interval reaches to each side."""
    tuned = people * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / PLANNED_PEOPLE
    return math.sqrt(2 * (tuned + 1) / tuned * math.log(math.sqrt(tuned + 1) / alpha))


def _is_uneven(sizes: list[int]) -> bool:
    """Test each arm's size against an even share. Two arms are one test."""
    total, share = sum(sizes), 1 / len(sizes)
    if not total or share == 1:
        return False
    furthest = max(abs(size - total * share) for size in sizes) / math.sqrt(total * share * (1 - share))
    return math.erfc(furthest / math.sqrt(2)) * (len(sizes) if len(sizes) > 2 else 1) < UNEVEN_P
