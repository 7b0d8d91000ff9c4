"""Check the chosen columns against the data, and ask where they do not fit.

The data never changes a choice by itself. It differs from one day's file to the next, and a choice
that followed it would mix two kinds of ids in one model.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from alsobought_mr.errors import Refusal
from alsobought_mr.layouts import fold_name
from alsobought_mr.logs import columns as choosing
from alsobought_mr.logs.columns import NONE, Choice
from alsobought_mr.logs.sample import Column
from alsobought_mr.logs.vocabulary import COLUMNS, CUSTOMERS, SHARED
from alsobought_mr.parsing.chunk import LIST_MARKS
from alsobought_mr.parsing.guests import KINDS
from alsobought_mr.parsing.ids import PLACEHOLDERS
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import STATUSES

OPEN = "..."
"""It stands in a proposal where only the user can tell."""
SETTINGS_FILE = "alsobought.toml in the home (by default .alsobought/alsobought.toml)"
ENOUGH = 8
"""Fewer rows than this can fall into any pattern by chance."""

_BEHAVIOUR_LIKE = re.compile(
    "behavio|^(user)?(event|evt|act|action|interaction)(typ|code|kind|cd|flag)|^(act|evt|kind|verb|op)$"
)
_UNDONE = re.compile(r"(?i)(return|refund|void)(ed)?|cancell?(ed|ation)")
_NO_YEAR = re.compile(r"(?i)(\d\d?[-/.]\d\d?\.?|[a-z]{3} +\d\d?|\d\d?[- ][a-z]{3})( +\d\d?:[\d:]+)?")


@dataclass(frozen=True)
class Doubt:
    reason: str
    proposal: dict[str, str] = field(default_factory=dict)
    """The settings of `input` that would probably settle it."""


class Question(Refusal):
    """The log cannot be read until the settings say more about its columns."""

    def __init__(self, doubts: Sequence[Doubt], columns: Sequence[Column]) -> None:
        self.columns = columns
        self.proposal = {key: value for doubt in doubts for key, value in doubt.proposal.items()}
        # A message outlives `forget`, so it quotes no cell.
        first, *others = [*(doubt.reason for doubt in doubts), f"the columns are {choosing.listed(columns)}"]
        message = ". ".join([first, *(reason[0].upper() + reason[1:] for reason in others)]) + "."
        if self.proposal:
            to_do = f'put a column for each "{OPEN}"' if OPEN in self.proposal.values() else "check them"
            message += f"\nAdd these settings to {SETTINGS_FILE}, and {to_do}:\n\n{as_toml(self.proposal)}\n"
        super().__init__(message)


def as_toml(settings: dict[str, str]) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items())
    return "\n".join(["[input]", *lines])


def about_names(
    chosen: Choice, columns: list[Column], open_roles: set[str], settings: Input, *, asked: dict[str, str]
) -> list[Doubt]:
    """The doubts about a log whose columns have names. `open_roles` are being asked about already."""
    others = choosing.spare(columns, chosen)
    checks = {
        "user": _user(chosen, others, asked) if "user" in chosen else _no_user(chosen, others),
        "item": _item(chosen, others) if "item" in chosen else _no_item(others),
        "behaviour": _no_behaviour(chosen, others, settings),
        "time": _no_time(chosen, others),
        "status": _no_status(chosen, others),
    }
    settled = open_roles | (asked.keys() - {"user"})
    found = [doubt for role, doubts in checks.items() if role not in settled for doubt in doubts]
    return [*found, *_cells(chosen, settings)]


def about_positions(chosen: Choice, columns: list[Column], settings: Input) -> list[Doubt]:
    """The doubts about a log without a header. Too few rows to tell are left for the clean stage to reject."""
    time, widths = chosen["time"], Counter(map(_width, zip(*(c.values for c in columns), strict=True)))
    timed = [column for column in columns if column.holds_times]
    several = any(len(set(column.filled)) > 1 for column in columns[:2])
    if time is NONE["time"]:
        if not timed and _are_baskets(columns, widths):
            return [
                Doubt("each line seems to be a basket. Write a line for each item, after its basket's id")
            ]
    elif time.constant is None and not time.holds_times and not settings.time_format and several:
        if timed and timed[-1] is not time:
            return [_positions(timed[-1], time, columns, settings)]
        if not time.filled and widths.total() >= 3:
            return [_no_column_of_times(columns)]
    return list(_cells(chosen, settings))


def _width(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _are_baskets(columns: list[Column], widths: Counter[int]) -> bool:
    """Lines of several lengths are baskets, unless all that some add is a third cell with a rating."""
    if len(widths) < 2 or max(widths) < 3 or max(widths.values()) > 0.95 * widths.total():
        return False
    return max(widths) > 3 or not all(re.fullmatch(r"-?\d([.]\d+)?", value) for value in columns[2].filled)


def _positions(timed: Column, expected: Column, columns: list[Column], settings: Input) -> Doubt:
    worded = [column for column in columns if choosing.behaviour_share(column, settings) > 0.5]
    clocks = [column for column in columns if any(map(choosing.CLOCK.fullmatch, column.filled[:20]))]
    ids = [column.name for column in columns if column not in (timed, *clocks, *worded[:1])]
    user, item, *_ = [*ids, OPEN, OPEN]
    behaviour = worded[0].name if worded else "none"
    return Doubt(
        f"it has no header, and column {expected.name} holds no times. Give the columns' positions, "
        f"perhaps input.time={timed.name} and input.behaviour={behaviour}, with input.user={user} and "
        f"input.item={item}",
        {"user": user, "item": item, "behaviour": behaviour, "time": timed.name},
    )


def _no_column_of_times(columns: list[Column]) -> Doubt:
    if any(re.search(r"\d:\d\d:\d\d|\s1\d{9}\b", value) for column in columns for value in column.filled[:3]):
        return Doubt(
            "its times are not in a column of their own. Columns are separated by a comma, tab, semicolon, "
            "| or \\x01, not by spaces. A web server's access log must be turned into CSV first"
        )
    return Doubt(
        "it has no time. If each line is a user and then an item, set input.time=none", {"time": "none"}
    )


def _no_user(chosen: Choice, others: list[Column]) -> Iterator[Doubt]:
    """Orders can stand in for users, unless a column that is the same within each might be the customer."""
    guests = [chosen[kind] for kind in KINDS if kind in chosen]
    if guests:
        steady = [c for c in others if len(set(c.filled)) > 1 and choosing.users_per_value(guests[0], c) == 1]
        if not any(map(_names_people, others)) and all(c.holds_times and ":" in c.filled[0] for c in steady):
            return
    likely = [column for column in others if _names_people(column)] or _named_like(others, "user")
    reason = "no column is known to be the user. Set input.user to its name or position"
    if guests:
        reason += f", or to none if there is only {guests[0]}"
    yield Doubt(reason, {"user": likely[0].name if likely else OPEN})


def _user(chosen: Choice, others: list[Column], asked: dict[str, str]) -> Iterator[Doubt]:
    user = chosen["user"]
    ids = [chosen[role].values for role in ("user", *KINDS) if role in chosen and chosen[role].values]
    people = [next((id for id in row if id and id not in PLACEHOLDERS), "") for row in zip(*ids, strict=True)]
    rows = Counter(people)
    unnamed = rows.pop("", 0)
    if len(people) < ENOUGH:
        return
    if "user" not in asked:
        better = [c for c in others if _names_people(c) and len(set(c.filled)) >= max(2 * len(rows), 3)]
        is_lumped = max(unnamed, *rows.values(), 0) >= len(people) / 2
        if better or (others and is_lumped and fold_name(user.name) in SHARED):
            yield Doubt(
                f"{user} is named like the user, but it tells few people apart. Set input.user to the "
                f"customer's column, or to {user} if that is right",
                {"user": better[0].name if better else OPEN},
            )
            return
        if "order" in chosen and _one_has_most_orders(people, chosen["order"]):
            yield Doubt(
                f"one value of {user} has most of the orders, as if it stood for every guest. If so, empty "
                f"those cells, or set input.user=none to count each order alone; if it is one customer, set "
                f"input.user={user.name}",
                {"user": "none"},
            )
            return
    if unnamed > len(people) / 2 and "visitor" not in asked:
        for column in others:
            repeats = len(set(column.filled)) < len(column.filled) == len(people)
            is_id = fold_name(column.name).endswith(("id", "key", "token"))
            if is_id and repeats and len(rows) > 1 and choosing.users_per_value(column, user) == 1:
                yield Doubt(
                    f"most rows have no {user}, but all have {column}. If that names a visitor, set "
                    f"input.visitor={column.name}; to leave those rows out, set input.visitor=none",
                    {"visitor": column.name},
                )
                return


def _one_has_most_orders(people: list[str], order: Column) -> bool:
    """A till books its sales to one walk-in customer. A log sorted by customer may just begin with few."""
    pairs = set(zip(people, order.values, strict=False))
    orders = Counter(person for person, number in pairs if person and number)
    return len(orders) > ENOUGH and max(orders.values()) > orders.total() / 2


def _names_people(column: Column) -> bool:
    addresses = sum("@" in value for value in column.filled[:50])
    return fold_name(column.name) in CUSTOMERS or addresses > len(column.filled[:50]) / 2


def _named_like(columns: list[Column], role: str) -> list[Column]:
    """The columns whose names end like one of the role's, as `Lineitem sku` does."""
    usual = {name for rank in COLUMNS[role] for name in rank}
    words = {c: re.findall(r"[A-Z]?[a-z]+|[A-Z]+", c.name) for c in columns if c.filled}
    return [c for c, name in words.items() if {fold_name("".join(name[-n:])) for n in (1, 2)} & usual]


def _no_item(others: list[Column]) -> Iterator[Doubt]:
    likely = _named_like(others, "item")
    yield Doubt(
        "no column is known to be the item. Set input.item to its name or position",
        {"item": likely[0].name if likely else OPEN},
    )


def _item(chosen: Choice, others: list[Column]) -> Iterator[Doubt]:
    """Products come up again and again. The ids of lines never do, and their numbers count up in each order."""
    item, values = chosen["item"], chosen["item"].filled
    orders = groupby(chosen["order"].values if "order" in chosen else ())
    places = [str(place) for _, lines in orders for place, _ in enumerate(lines, 1)]
    are_places = len(values) >= ENOUGH and values == places and "2" in places
    if not others or (len(set(values)) < len(values) and not are_places):
        return
    better = [c for c in _named_like(others, "item") if 1 < len(set(c.filled)) < len(c.filled) == len(values)]
    numbers = [int(value) for value in values if value.isdecimal() and len(value) < 20]
    counts = len(numbers) >= ENOUGH and len({a < b for a, b in pairwise(numbers)}) == 1
    if better or counts or are_places or len(values) >= 1000:
        yield Doubt(
            f"{item} is named like the item, but it seems to number the lines. "
            f"Set input.item to the product's column, or to {item} if that is right",
            {"item": better[0].name if better else OPEN},
        )


def _no_behaviour(chosen: Choice, others: list[Column], settings: Input) -> Iterator[Doubt]:
    """With no behaviour every row is a purchase, so one under an unusual name must not be overlooked."""
    if chosen["behaviour"] is not NONE["behaviour"]:
        return
    likely = [column for column in others if choosing.behaviour_share(column, settings) > 0.02]
    likely += [column for column in others if _BEHAVIOUR_LIKE.search(fold_name(column.name))]
    if not choosing.roles_named([column.name for column in (*chosen.values(), *others)], Input()) - {"time"}:
        # The header is in another language, and so its behaviours may be too.
        likely += [
            c for c in others if 1 < len(set(c.filled)) <= min(6, len(c.filled) / 2) and not c.holds_times
        ]
    if likely:
        yield Doubt(
            f"the column {likely[0]} may be the behaviour. If so, set input.behaviour={likely[0].name}; "
            "if every row is a purchase, set input.behaviour=none",
            {"behaviour": likely[0].name},
        )


def _no_status(chosen: Choice, others: list[Column]) -> Iterator[Doubt]:
    """Where every row is a purchase, a column of few words may mark the returns under an unusual name."""
    has_negatives = "quantity" in chosen and any(value.startswith("-") for value in chosen["quantity"].filled)
    if chosen["behaviour"] is not NONE["behaviour"] or has_negatives or chosen.keys() & set(STATUSES):
        return
    for column in others:
        if len(words := set(column.filled)) <= ENOUGH and any(map(_UNDONE.fullmatch, words)):
            yield Doubt(
                f"the column {column} seems to mark returns or cancelled orders. If so, set "
                f"input.status={column.name}; to count every row, set input.status=none",
                {"status": column.name},
            )
            return


def _no_time(chosen: Choice, others: list[Column]) -> Iterator[Doubt]:
    if "time" in chosen:
        return
    if timed := [column for column in others if column.holds_times]:
        likely = max(
            timed, key=lambda column: not column.filled[0].isdecimal()
        )  # A long id can pass for one.
        yield Doubt("no column is known to be the time. Set input.time to its name", {"time": likely.name})
    else:
        yield Doubt(
            "it has no time. Set input.time=none to read it without, or name the column", {"time": "none"}
        )


def _cells(chosen: Choice, settings: Input) -> Iterator[Doubt]:
    """The doubts about what the chosen columns hold, whether or not they have names."""
    if "user" in chosen and not (chosen.keys() & set(KINDS) or settings.user or settings.visitor):
        rows = Counter(value.removesuffix(".0") for value in chosen["user"].filled)
        zeros = rows.pop("0", 0)
        if len(rows) > 1 and zeros >= max(ENOUGH, rows.total() / 4, 3 * max(rows.values()) + 1):
            yield Doubt(
                "user 0 has far more rows than any other, as if it stood for every guest. If so, set "
                f"input.visitor=none; if it is one customer, set input.user={chosen['user'].name}",
                {"visitor": "none"},
            )
    written = chosen["time"].filled[:20] if "time" in chosen else []
    if written and all(map(_NO_YEAR.fullmatch, written)):
        yield Doubt("its dates have no year. Export them with one, or do without by input.time=none")
    if "item" in chosen and not settings.item_separator:
        for separator in ",;|":
            if _holds_lists(chosen["item"], separator):
                yield Doubt(
                    f"the cells of {chosen['item']} seem to list several items. If so, set "
                    f"input.item_separator='{separator}'; if each is one item, set input.item_separator=none",
                    {"item_separator": separator},
                )
                return


def _holds_lists(column: Column, separator: str) -> bool:
    """In names such as `Mug, red` each part keeps its place. In lists an item turns up at several, or alone."""
    if separator not in "".join(column.filled):
        return False
    cells = [[part.strip(LIST_MARKS) for part in value.split(separator)] for value in set(column.filled)]
    lists = [parts for parts in cells if len(parts) > 1]
    places = {
        (part, place if len(parts) > 1 else None) for parts in cells for place, part in enumerate(parts)
    }
    moving = {part for part, count in Counter(part for part, _ in places).items() if count > 1}
    is_bracketed = any(value.startswith(('["', "['")) for value in column.filled)
    mixed = sum(bool(moving.intersection(parts)) for parts in lists)
    return is_bracketed or mixed > max(len(cells) / 20, 1)
