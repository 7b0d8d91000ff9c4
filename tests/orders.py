"""One shop's orders, with cancellations and returns, in each of the shapes in which shops deliver them."""

import random
from dataclasses import dataclass, field

from deliveries import ORDERS, day

NIGHTS, ROLLING_DAYS, LONGEST_WAIT = 7, 4, 3


@dataclass
class Order:
    id: int
    customer: str
    day: int
    clock: str
    lines: list[tuple[str, int]]
    cancelled: int | None = None
    returns: list[tuple[int, str, int]] = field(default_factory=list)
    """The day, item and quantity of each."""

    def rows(self, night, clocks):
        """Return each row as it stands on some night, after the day on which it last changed."""

        def row(number, *cells, item):
            return (self.id, self.customer, item, f"{day(number)}{self.clock * clocks}", *cells)

        is_cancelled = self.cancelled is not None and self.cancelled <= night
        changed, status = (self.cancelled, "cancelled") if is_cancelled else (self.day, "paid")
        return [
            (changed, self.day, row(self.day, quantity, status, item=item)) for item, quantity in self.lines
        ] + [
            (number, number, row(number, -quantity, "", item=item)) for number, item, quantity in self.returns
        ]


def random_orders(seed, count=45):
    rng, orders = random.Random(seed), []
    for id in range(1, count + 1):
        lines = [(f"i{rng.randrange(7)}", rng.randint(1, 2)) for _ in range(rng.randint(1, 4))]
        order = Order(id, f"c{rng.randrange(8)}", id % NIGHTS, f" 10:{id:02}:00", lines)
        later = min(order.day + rng.randint(0, LONGEST_WAIT), NIGHTS - 1)
        if rng.random() < 0.2:
            order.cancelled = later
        elif rng.random() < 0.4:
            order.returns.append((later, lines[0][0], rng.randint(1, lines[0][1])))
        orders.append(order)
    return orders


def expected(orders):
    """Count what each order leaves with its customer."""
    kept = []
    for order in (order for order in orders if order.cancelled is None):
        for item in {item for item, _ in order.lines}:
            bought = sum(quantity for each, quantity in order.lines if each == item)
            if left := bought - sum(quantity for _, each, quantity in order.returns if each == item):
                kept.append((order.customer, item, float(left)))
    return sorted(kept, key=str)


SHAPES = {
    "daily files": lambda night, changed, dated: changed == night,
    "one growing file": lambda night, changed, dated: changed == night,
    "a rolling window": lambda night, changed, dated: dated > night - ROLLING_DAYS,
    "everything": lambda night, changed, dated: True,
    "updated lately": lambda night, changed, dated: changed > night - ROLLING_DAYS,
}
"""Each says whether a night's export has a row, by the day on which that last changed and the day that it bears."""


def deliver(shop, orders, *, shape, clocks, seed):
    """Write each night's log, and yield its path."""
    rng, grown = random.Random(seed), []
    for night in range(NIGHTS):
        known = (each for order in orders for each in order.rows(night, clocks) if each[1] <= night)
        rows = [row for changed, dated, row in known if SHAPES[shape](night, changed, dated)]
        rng.shuffle(rows)
        grown += rows
        name = f"orders-{day(night)}.csv" if shape == "daily files" else "orders.csv"
        yield shop.log([ORDERS, *(grown if shape == "one growing file" else rows)], name)
