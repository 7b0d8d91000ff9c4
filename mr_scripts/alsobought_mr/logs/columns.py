"""Which column plays which role, by the settings and the columns' names. `doubts` checks the outcome."""

import re
from collections.abc import Mapping, Sequence
from itertools import combinations

from alsobought_mr.errors import Refusal
from alsobought_mr.events import BUY, NAMES
from alsobought_mr.layouts import LogLayout, fitting, fold_name
from alsobought_mr.logs import sample
from alsobought_mr.logs.sample import Column
from alsobought_mr.logs.vocabulary import COLUMNS, GUEST_NAMES, SHARED, behaviours
from alsobought_mr.parsing.ids import PLACEHOLDERS
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import EACH, ESSENTIAL, STATUSES
from alsobought_mr.parsing.text import fold_word

Choice = dict[str, Column]

POSITIONS = {"user": 0, "item": 1, "behaviour": 2, "time": 3}
OPTIONAL = ("visitor", "order", "quantity", "price", "status")
NONE = {
    "user": Column("none", constant=""),
    "behaviour": Column("none", constant="buy"),
    "time": Column("none", constant="2000-01-01"),
}
"""What stands in for a column that the log lacks. The day is fixed, so that a row is always the same event."""

CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?", re.IGNORECASE)


def wishes(settings: Input) -> dict[str, str]:
    """The columns that the settings ask for, with `none` in lower case."""
    asked = {role: (getattr(settings, role) or "").strip() for role in (*POSITIONS, *OPTIONAL)}
    return {role: "none" if name.lower() == "none" else name for role, name in asked.items() if name}


def roles_named(cells: Sequence[str], settings: Input) -> set[str]:
    """The roles that these cells would name if they were a header."""
    if fitting(LogLayout, cells):
        return {*POSITIONS, *OPTIONAL}
    columns = [Column(cell) for cell in cells]
    usual = {role for role in (*POSITIONS, "order") if candidates(role, columns)}
    asked = {role: name for role, name in wishes(settings).items() if not name.isdecimal() and name != "none"}
    return usual | {role for role, name in asked.items() if _matching([fold_name(name)], columns)}


def by_position(columns: list[Column], folders: Mapping[str, str], settings: Input) -> Choice:
    """The columns of a log without a header."""
    asked = wishes(settings)
    usual = {role: str(at + 1) for role, at in POSITIONS.items()}
    # Without times this is the input of Mahout and its like, whose third column is a rating if it is there.
    if asked.get("time") == "none" and not settings.behaviours:
        words = [value for column in columns[2:3] for value in column.filled if value[0].isalpha()]
        usual["behaviour"] = usual["behaviour"] if words else "none"
    wanted = usual | asked
    last = max((int(name) for name in wanted.values() if name.isdecimal()), default=0)
    columns = [*columns, *(Column(str(at + 1), position=at) for at in range(len(columns), last))]
    for role, name in wanted.items():
        if not name.isdecimal() and name not in ("none", *folders, *(column.name for column in columns)):
            raise Refusal(f"no header names the column {name!r}. Give input.{role} as a position, from 1.")
    return _distinct({role: found[0] for role, found in _asked(wanted, columns, folders).items()})


def by_name(
    columns: list[Column], folders: Mapping[str, str], settings: Input, *, asked: Mapping[str, str]
) -> tuple[Choice, dict[str, str]]:
    """The column of each role that has one, and a sentence for each role that has several."""
    found = _asked(asked, columns, folders)
    item, lone = _item(found.get("item"), [c for c in columns if c not in _others(found, "item")])
    found |= {"item": item, "item 2": lone or found.get("item 2", [])}
    # The entries of the items' list are rows, and no other list can be lined up with them.
    columns = [column for column in columns if column.list_path in [(), *(c.list_path for c in item)]]
    constants = [Column(key, constant=value) for key, value in folders.items()]
    for role in ("user", "behaviour", "time"):
        if role not in found:
            free = [column for column in columns if column not in _others(found, role)]
            found[role] = _innermost(candidates(role, free)) or candidates(role, constants)[:1]
    found = {role: _different(rivals) for role, rivals in found.items() if rivals}
    chosen = {role: rivals[0] for role, rivals in found.items() if len(rivals) == 1}
    _add_optional(chosen, [column for column in columns if column not in _others(found, "user")], asked)
    if "behaviour" not in found:
        worded = [column for column in spare(columns, chosen) if behaviour_share(column, settings) > 0.5]
        chosen["behaviour"] = worded[0] if len(worded) == 1 else NONE["behaviour"]
    _join_date_and_clock(chosen, spare(columns, chosen), constants)
    for role, column in chosen.items():
        if column.path and column not in columns:
            raise Refusal(f"{column} is in another list than the item. Set input.{role} to another column.")
    return _distinct(chosen), {
        role: f"{' and '.join(map(_with_position, rivals))} could each be the {role}. Set input.{role} to one"
        for role, rivals in ((re.split("[ #]", role)[0], rivals) for role, rivals in found.items())
        if len(rivals) > 1
    }


def candidates(role: str, columns: Sequence[Column]) -> list[Column]:
    """The columns with the surest of the role's usual names."""
    return next((found for rank in COLUMNS[role] if (found := _matching(rank, columns))), [])


def spare(columns: Sequence[Column], chosen: Choice) -> list[Column]:
    return [column for column in columns if column.name and column not in chosen.values()]


def behaviour_share(column: Column, settings: Input) -> float:
    """The share of its values that are behaviours. An order's status may be `cancelled`, which is not enough."""
    known, words = behaviours(settings), [fold_word(value) for value in column.filled[:200]]
    meant = [known[word] for word in words if word in known and not word.isdigit()]
    return len(meant) / len(words) if set(meant) & set(NAMES[: BUY + 1]) or "pv" in words else 0


def users_per_value(column: Column, user: Column) -> float:
    """It is about 1 for a visit or an order, and more for what people share, such as a shop or a till."""
    rows = zip(column.values, user.values, strict=False)
    pairs = {(value, who) for value, who in rows if value and who and not {value, who} & set(PLACEHOLDERS)}
    return len(pairs) / max(len({value for value, _ in pairs}), 1)


def listed(columns: Sequence[Column]) -> str:
    return ", ".join(map(str, columns[:40])) + (", ..." if len(columns) > 40 else "")


def _asked(
    asked: Mapping[str, str], columns: list[Column], folders: Mapping[str, str]
) -> dict[str, list[Column]]:
    found = {}
    for role, name in asked.items():
        exact = [column for column in columns if column.name == name]
        if name == "none" and role != "item":
            found[role] = [NONE[role]] if role in NONE else []
        elif name.isdecimal():
            found[role] = columns[int(name) - 1 :][:1]
        elif name in folders and not exact:
            found[role] = [Column(name, constant=folders[name])]
        else:
            found[role] = exact or _matching([fold_name(name)], columns)
        if not found[role] and (name != "none" or role == "item"):
            raise Refusal(
                f"input.{role} is {name!r}, but the columns are {listed(columns)}. Choose one of them."
            )
    return {role: rivals for role, rivals in found.items() if rivals}


def _others(found: Mapping[str, list[Column]], role: str) -> list[Column]:
    return [column for other, rivals in found.items() if other != role for column in rivals]


def _matching(wanted: Sequence[str], columns: Sequence[Column]) -> list[Column]:
    """Hive's header says events.user_id, and nested JSON gives context.user_id: the last part will do.

    An entry of `items` is an item, so `items[].id` reads as `item.id`. MongoDB's `.$oid` adds nothing.
    """
    names = {column: re.sub(r"\.\$\w+$|s?\[\]", "", column.name).split(".") for column in columns}
    for parts in (slice(None), slice(-2, None), slice(-1, None)):
        if found := [c for c, name in names.items() if c.name and fold_name("".join(name[parts])) in wanted]:
            return found
    return []


def _item(asked: list[Column] | None, columns: list[Column]) -> tuple[list[Column], list[Column]]:
    """The item's columns, and the column for records that name one item where the others list several."""
    inside = [column for column in columns if column.list_path]
    outside = [column for column in columns if not column.list_path]
    if asked:
        key = [fold_name(re.split(r"[.]", asked[0].name)[-1])]
        many = [c for c in asked if c in inside] or _matching(key, inside) or candidates("item", inside)
        one = [c for c in asked if c not in inside] or _matching(key, outside) or candidates("item", outside)
    else:
        many, one = candidates("item", inside), candidates("item", outside)
    # Where a record has both, the list is of something else, such as the items that were recommended.
    if any(a and b for x in many for y in one for a, b in zip(x.values, y.values, strict=False)):
        return ([c for c in asked if c in outside] or asked if asked else one), []
    return (many, one) if many else (one, [])


def _innermost(rivals: list[Column]) -> list[Column]:
    """What an entry of the list says of itself is more exact than what its record says of them all."""
    return [column for column in rivals if column.list_path] or rivals


def _different(rivals: list[Column]) -> list[Column]:
    """Columns with the same values are no rivals."""
    same = all(column.filled and column.values == rivals[0].values for column in rivals[1:])
    return rivals[:1] if same else rivals


def _add_optional(chosen: Choice, columns: list[Column], asked: Mapping[str, str]) -> None:
    user = chosen.get("user", NONE["user"])
    personal = [c for c in columns if c is not user]
    named = {
        kind: [column for column in personal if re.search(pattern, fold_name(column.name.split(".")[-1]))]
        for kind, pattern in GUEST_NAMES.items()
        if "visitor" not in asked
    }
    if "order" not in asked:
        named["order"] = candidates("order", columns)
    for kind, found in named.items():
        if own := [column for column in found if users_per_value(column, user) < _most_users(kind, column)]:
            chosen[kind] = max(own, key=lambda column: bool(column.filled))
    if "quantity" not in asked and (found := candidates("quantity", columns)):
        chosen["quantity"] = _innermost(found)[0]
    if asked.get("quantity") != "none" and "item" in chosen:
        # An amount that is nested apart from the item, as `discount.amount` is, may be negative in any purchase.
        beside = [
            c for c in spare(columns, chosen) if chosen["item"].name.startswith(c.name.rpartition(".")[0])
        ]
        if "price" not in asked and (found := candidates("price", beside)):
            chosen["price"] = _innermost(found)[0]
        if "amount" not in asked:
            _add_all(chosen, "amount", spare(beside, chosen))
    for role in STATUSES if "status" not in asked else ():
        _add_all(chosen, role, columns)


def _most_users(kind: str, column: Column) -> int:
    """A household shares a browser. An id that is shared more widely, or that may name a till, is nobody's."""
    return 8 if kind == "visitor" and fold_name(column.name.split(".")[-1]) not in SHARED else 2


def _add_all(chosen: Choice, role: str, columns: list[Column]) -> None:
    """Every column with one of the role's surest names counts, as `status`, `status 2` and so on."""
    ranks = ([column for name in rank for column in _matching([name], columns)] for rank in COLUMNS[role])
    for number, column in enumerate(dict.fromkeys(next(filter(None, ranks), [])), 1):
        chosen[role if number == 1 else f"{role} {number}"] = column


def _join_date_and_clock(chosen: Choice, others: list[Column], constants: list[Column]) -> None:
    """A column of times like 08:15 needs the column of dates beside it, or the date of its folder."""
    if "time" in chosen and any(map(CLOCK.fullmatch, chosen["time"].filled[:20])):
        found = candidates("time", others) or candidates("time", constants)[:1]
        if len(found) == 1:
            chosen["clock"], chosen["time"] = chosen["time"], found[0]


def _distinct(chosen: Choice) -> Choice:
    essential = {role: column for role, column in chosen.items() if role in ESSENTIAL}
    for (role, column), (other, also) in combinations(essential.items(), 2):
        if column is also:
            raise Refusal(
                f"the column {column} cannot be both {role} and {other}. Set input.{role} and input.{other}."
            )
    return chosen


def _with_position(column: Column) -> str:
    return str(column) if column.position is None else f"{column} (column {column.position + 1})"


def with_unseen_keys(columns: list[Column], settings: Input) -> list[Column]:
    """A key of JSON that the settings name may first appear after the sample, as anonymous events lack it."""
    unseen = [
        name
        for role, name in wishes(settings).items()
        if (role in ("user", *OPTIONAL) or EACH in name)
        and not (name.isdecimal() or name == "none" or name in [column.name for column in columns])
        and not _matching([fold_name(name)], columns)
    ]
    paths = (tuple(name.replace(EACH, f".{EACH}").split(".")) for name in dict.fromkeys(unseen))
    return [*columns, *map(sample.at_path, paths)]
