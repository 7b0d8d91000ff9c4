"""A simulated storefront with sign-ins, late orders and returns, and an independent count of what its lists earned."""

import datetime as dt
import random
from collections import defaultdict

from deliveries import day
from shops import noon

from alsobought.core.home import Home
from alsobought.feedback.journal import Event, Journal, Shown

MINUTE, DAY_LENGTH = 60, 86_400
EXPORT = ("order_id", "customer_id", "sku", "time", "quantity", "price")


def simulate(shop, seed, people=40):
    """Fill the journal and write an export of orders. Return that log, and the results to expect."""
    rng, lists, events, orders, exported = random.Random(seed), [], [], [], []
    for number in range(people):
        user, visitor, time = f"c{number}", f"v{number}", noon(day(rng.randrange(3))) + number
        for turn in range(rng.randint(1, 5)):
            ids = ("", visitor) if turn == 0 and number % 2 else (user, visitor)
            arm = rng.choice(["page", "none"]) if number < 3 else ["page", "none"][number % 3 == 0]
            placement = rng.choice(["page", "cart"])
            items = [] if (placement, arm) == ("page", "none") else rng.sample("ABCDEF", 3)
            lists.append((user, ids, f"r{len(lists)}", time, placement, arm, items))
            time += rng.choice([1, 29, 31, 500]) * MINUTE
            item, request = rng.choice("ABCDEF"), rng.choice(["", lists[-1][2]])
            events.append((user, ids, item, rng.choice(["click", "cart", "dislike"]), time, request))
            time += rng.choice([5 * MINUTE, 6 * DAY_LENGTH, 8 * DAY_LENGTH])
            if rng.random() < 0.7:
                orders.append(
                    (user, f"o{len(orders)}", item, time, 3, rng.randint(1, 40) / 4, rng.choice([0, 0, 1, 3]))
                )
                events.append((user, None, item, "buy", time, ""))
            time += MINUTE
        events.append((user, (user, visitor), "Z", "click", time, ""))

    sent = [
        Event(*ids, item, act, time * 10**6, "", None, None, request)
        for _, ids, item, act, time, request in events
        if ids
    ]
    for user, order, item, time, quantity, price, returned in orders:
        way = rng.choice(["api", "export", "both"])
        sent += [Event(user, "", item, "buy", time * 10**6, order, quantity, price, "")] * (way != "export")
        exported += [(order, user, item, time + 2 * (way == "both"), quantity, price)] * (way != "api")
        exported += [(order, user, item, time + DAY_LENGTH, -returned, price)] * bool(returned)
    shown = [
        Shown(
            *ids,
            request,
            time * 10**6,
            place * bool(items),
            *(("trial", arm) if place == "page" else ("", "")),
            "\x1f".join(items),
        )
        for _, ids, request, time, place, arm, items in lists
    ]
    journal = Journal(Home(shop.home))
    journal.add_events(lambda: sent)
    journal.add_lists(lambda: shown, dropped=0)
    return shop.log([EXPORT, *exported]), _count(
        lists, events, [each for each in orders if each[4] > each[6]]
    )


def _count(lists, events, orders):
    figures, clicks = (
        defaultdict(lambda: {"lists": 0, "people": set(), "clicks": 0, "orders": 0, "revenue": 0}),
        [],
    )

    def rows(placement, shown):
        return figures[placement], figures[placement, str(dt.datetime.fromtimestamp(shown, dt.UTC).date())]

    for user, _, request, shown, placement, _, items in (each for each in lists if each[6]):
        for row in rows(placement, shown):
            row["lists"] += 1
            row["people"].add(user)
        for item in items:
            times = [
                time
                for who, _, what, act, time, named in events
                if (who, what) == (user, item) and act != "dislike" and time >= shown
                and (time <= shown + 30 * MINUTE or named == request)
            ]  # fmt: skip
            clicks += [(min(times), shown, user, item, placement)] if times else []
            for row in rows(placement, shown):
                row["clicks"] += bool(times)
    for user, _, item, time, quantity, price, returned in orders:
        if before := [
            each for each in clicks if each[2:4] == (user, item) and 0 <= time - each[0] <= 7 * DAY_LENGTH
        ]:
            _, shown, *_, placement = max(before)
            for row in rows(placement, shown):
                row["orders"] += 1
                row["revenue"] += (quantity - returned) * price

    arms = {arm: {"people": 0, "buyers": 0, "revenue": 0} for arm in ("page", "none")}
    for user in {each[0] for each in lists}:
        met = [
            (shown, arm)
            for who, _, _, shown, placement, arm, _ in lists
            if (who, placement) == (user, "page")
        ]
        if len({arm for _, arm in met}) == 1:
            spent = [
                (count - back) * price
                for who, _, _, time, count, price, back in orders
                if who == user and time >= met[0][0]
            ]
            for name, value in {"people": 1, "buyers": bool(spent), "revenue": sum(spent)}.items():
                arms[met[0][1]][name] += value
    days = {key: each | {"people": len(each["people"])} for key, each in figures.items()}
    return {name: days.pop(name) for name in ("page", "cart")}, arms, days


def assert_results(results, expected):
    placements, arms, days = expected
    assert days == {
        (name, str(date)): figures
        for name, each in results["placements"].items()
        for date, figures in each["days"].items()
    }
    for found, counted in (
        (results["placements"], placements),
        (results["experiments"]["trial"]["arms"], arms),
    ):
        assert {name: {key: found[name][key] for key in each} for name, each in counted.items()} == counted
