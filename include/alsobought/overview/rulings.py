"""Which rule keeps an item off a list, and which lifts it. Each rule is tried alone, by the code that applies it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from alsobought.catalogue.products import Condition
from alsobought.overview.storefront import Storefront
from alsobought.serving.choice import Choice
from alsobought.serving.rules import Policy
from alsobought.serving.shelf import Shelf


class Rulings:
    def __init__(self, storefront: Storefront, placement: str) -> None:
        self.storefront, self.placement = storefront, placement
        self.policy = storefront.served.placements.policy(placement)
        self.shelf = Shelf(storefront.snapshot.id, storefront.catalogue) if storefront.catalogue else None
        self.rules = dict(self._single_rules())

    def against(self, item: str, *, beside: Sequence[str]) -> str | None:
        """Return what keeps an item off a list that has the items `beside`, if anything does."""
        product = self.storefront.served.product(item)
        if product and not product.in_stock:
            return "sold out"
        if self.shelf and not product and not self.policy.show_missing:
            return "not in the catalogue"
        return next(
            (rule for rule, policy in self.rules.items() if not self._admits(policy, item, beside)), None
        )

    def boosts(self, item: str) -> list[str]:
        if not self.shelf:
            return []
        row = np.array([self.shelf.catalogue.row(item)])
        met = (boost for boost in self.policy.boosts if self.shelf.meets(row, boost[0]).item())
        return [f"{_spelled(condition)}*{factor:g}" for condition, factor in met]

    def _admits(self, policy: Policy, item: str, beside: Sequence[str]) -> bool:
        choice = Choice(self.storefront.snapshot, policy, self.shelf, length=len(beside) + 1, unwanted=set())
        choice.take_ids([*beside, item] if policy.limits else [item], source="given")
        return any(each.id == item for each in choice.chosen)

    def _single_rules(self) -> Iterator[tuple[str, Policy]]:
        """Yield each rule as the settings name it, with a policy that has no other rule."""
        settings, placements = self.storefront.settings, self.storefront.unruled.placements
        sections = {
            "rules": settings.rules,
            f"placements.{self.placement}": settings.placements.get(self.placement),
        }
        for key in ("block", "category", "filter", "one_per", "max_per_category"):
            for section, rules in sections.items():
                if not (value := rules and getattr(rules, key)):
                    continue
                policy = replace(placements.policy("popular", **{key: value}), show_missing=True)
                for condition in policy.conditions:
                    yield f"{section}.{key}: {_spelled(condition)}", replace(policy, conditions=(condition,))
                if not policy.conditions:
                    yield f"{section}.{key}" + (f" = {value}" if policy.limits else ""), policy


def _spelled(condition: Condition) -> str:
    return condition.column + condition.operator + " or ".join(condition.values)
