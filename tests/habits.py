"""Logs on which a ranker gains: people go back to consumables, and never to other things."""

import random

from shops import DAY, noon

ITEMS = 200


def is_consumable(item):
    return item % 2 == 0


def habits(seed=0, users=900, day=DAY, days=8):
    """Each user makes a visit a day. The sum of the votes cannot tell which of their items will come again."""
    rng, rows = random.Random(seed), []
    for user in range(users):
        at, consumables = rng.randrange(ITEMS), []
        for ago in reversed(range(days)):
            start = noon(day) - 86_400 * ago + rng.randrange(600)
            for step in range(3):
                if consumables and rng.random() < 0.5:
                    item = rng.choice(consumables)
                else:
                    item = at = (at + rng.choice([1, 2, 3])) % ITEMS
                consumables += [item] * is_consumable(item)
                rows.append((f"u{user}", f"i{item}", "buy", start + step))
    return rows


def learn_quickly(patch):
    """Let so small a shop learn a ranker, from few queries."""
    patch.setattr("alsobought.evaluation.learning.FEWEST_EVENTS", 0)
    patch.setattr("alsobought.evaluation.holdout.MOST_VISITS", 1_500)
    patch.setattr("alsobought.evaluation.learning.ENOUGH_QUERIES", 400)
