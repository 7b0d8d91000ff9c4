"""Which column plays which role. Where there is doubt, the user is asked."""

import logging
import re
from collections.abc import Mapping, Sequence
from itertools import combinations

from alsobought.core.errors import Refusal
from alsobought.ingest.logs.vocabulary import COLUMNS, behaviours, fold_name
from alsobought.settings.input import Input
from alsobought_mr.parsing.text import fold_word

log = logging.getLogger(__name__)

POSITIONS = {"user": 0, "item": 1, "behaviour": 2, "time": 3}
_CLOCK = re.compile(r"\s*\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[ap]m)?\s*", re.IGNORECASE)
_BEHAVIOUR_LIKE = re.compile(
    "behavio|^(user)?(event|evt|act|action|interaction)(typ|code|kind|cd|flag)|^(act|evt|kind|verb|op)$"
)


def wishes(settings: Input) -> dict[str, str]:
    """The columns that the settings ask for."""
    asked = {role: (getattr(settings, role) or "").strip() for role in (*POSITIONS, "quantity")}
    return {role: column for role, column in asked.items() if column}


def has_behaviour(settings: Input) -> bool:
    return wishes(settings).get("behaviour", "").lower() != "none"


def roles_named(cells: Sequence[str], settings: Input) -> set[str]:
    """The roles that these cells would name if they were a header."""
    asked = {role: column for role, column in wishes(settings).items() if not column.isdecimal()}
    usual = {role for role in COLUMNS if _candidates(role, cells)}
    return usual | {role for role, column in asked.items() if _matching([fold_name(column)], cells)}


def by_position(folders: Mapping[str, str], settings: Input) -> tuple[dict[str, int], dict[str, str]]:
    """The columns of a log without a header, and the roles that have one value for the file."""
    columns, constants = dict(POSITIONS), dict[str, str]()
    for role, column in wishes(settings).items():
        if role == "behaviour" and not has_behaviour(settings):
            constants[role] = "buy"
        elif column in folders and role in ("behaviour", "time"):
            constants[role] = folders[column]
        elif column.isdecimal():
            columns[role] = int(column) - 1
        else:
            raise Refusal(f"no header names the column {column!r}. Give input.{role} as a position, from 1.")
    return _distinct({role: at for role, at in columns.items() if role not in constants}), constants


def by_name(
    names: Sequence[str], sample: Sequence[Sequence[str]], folders: Mapping[str, str], settings: Input
) -> tuple[dict[str, int], dict[str, str]]:
    """Each role's column, or else its one value for the file. `sample` has some values of each column."""
    asked, columns, constants = wishes(settings), dict[str, int](), dict[str, str]()
    if not has_behaviour(settings):
        del asked["behaviour"]
        constants["behaviour"] = "buy"
    for role, column in asked.items():
        if column in folders and column not in names:
            constants[role] = folders[column]
        else:
            columns[role] = _asked_for(role, column, names)
    for role in POSITIONS:
        if role not in columns and role not in constants:
            free = ["" if at in columns.values() else name for at, name in enumerate(names)]
            if found := _candidates(role, free):
                columns[role] = _the_one(role, found, names)
            elif found := _candidates(role, list(folders)):
                constants[role] = list(folders.values())[found[0]]
    if missing := [role for role in ("user", "item", "time") if role not in columns | constants]:
        known = behaviours(settings)
        worded = len(sample) > 2 and any(fold_word(value) in known for value in sample[2])
        _fall_back_on_positions(missing, columns, names, "behaviour" not in constants, worded)
    if "behaviour" not in constants:
        _check_behaviour(columns, names, sample, settings)
        if "behaviour" not in columns:
            constants["behaviour"] = "buy"
    _join_date_and_clock(columns, constants, names, sample, folders)
    return _distinct(columns), constants


def _distinct(columns: dict[str, int]) -> dict[str, int]:
    for (role, at), (other, also) in combinations(columns.items(), 2):
        if at == also:
            raise Refusal(
                f"column {at + 1} cannot be both {role} and {other}. Set input.{role} and input.{other}."
            )
    return columns


def _matching(wanted: Sequence[str], names: Sequence[str]) -> list[int]:
    """Hive's header says events.user_id, and nested JSON gives context.user_id: the last part will do."""
    names = [re.sub(r"\.\$\w+$", "", name) for name in names]  # MongoDB's user_id.$oid and time.$date
    exact = [at for at, name in enumerate(names) if name and fold_name(name) in wanted]
    return exact or [
        at for at, name in enumerate(names) if "." in name and fold_name(name.split(".")[-1]) in wanted
    ]


def _candidates(role: str, names: Sequence[str]) -> list[int]:
    return next((found for rank in COLUMNS[role] if (found := _matching(rank, names))), [])


def _asked_for(role: str, column: str, names: Sequence[str]) -> int:
    if column.isdecimal():
        found = [int(column) - 1] if int(column) <= len(names) else []
    else:
        found = [at for at, name in enumerate(names) if name.strip() == column]
        found = found or _matching([fold_name(column)], names)
    if not found:
        raise Refusal(
            f"input.{role} is {column!r}, but the columns are {_listed(names)}. Choose one of them."
        )
    return _the_one(role, found, names)


def _the_one(role: str, found: Sequence[int], names: Sequence[str]) -> int:
    if len(found) > 1:
        rivals = " and ".join(f"{names[at].strip()} (column {at + 1})" for at in found)
        raise Refusal(f"{rivals} could each be the {role}. Set input.{role} to a name or a position.")
    return found[0]


def _fall_back_on_positions(
    missing: Sequence[str], columns: dict[str, int], names: Sequence[str], with_behaviour: bool, worded: bool
) -> None:
    """Four columns are taken in the usual order, unless a known name says that it is another.

    `worded` is whether the third holds behaviours. If not, `order_id` beside `sku` must not pass for the user.
    """
    usual = all(POSITIONS.get(role) == at for role, at in columns.items())
    if len(columns.keys() & {"user", "item"}) == 1:
        usual = usual and (worded or "behaviour" in columns)
    if not usual or len([name for name in names if name.strip()]) != len(POSITIONS):
        settings = " and ".join(f"input.{role}" for role in missing)
        raise Refusal(
            f"no column is known to be the {' or the '.join(missing)}. "
            f"The columns are {_listed(names)}. Set {settings} to a name or a position."
        )
    log.warning("Taking the columns %s as user, item, behaviour and time.", _listed(names))
    if with_behaviour and not columns.keys() & {"user", "item"}:
        columns["behaviour"] = POSITIONS["behaviour"]
    columns.update({role: POSITIONS[role] for role in missing})


def _check_behaviour(
    columns: dict[str, int], names: Sequence[str], sample: Sequence[Sequence[str]], settings: Input
) -> None:
    """With no behaviour every row is a purchase, so one under an unusual name must not be overlooked."""
    if "behaviour" in columns:
        return
    known = behaviours(settings)
    free = [at for at in range(len(names)) if at not in columns.values()]
    words = {at: [fold_word(value) for value in sample[at] if value.strip()] for at in free}
    meant = {at: [known[w] for w in words[at] if w in known and not w.isdigit()] for at in free}
    # An order's status may be `cancelled`; that alone does not make it a behaviour.
    likely = [at for at in free if set(meant[at]) - {"ignore"} or "pv" in words[at]]
    if len(sure := [at for at in likely if len(meant[at]) > len(words[at]) / 2]) == 1:
        columns["behaviour"] = sure[0]
        log.info("Taking the column %s as the behaviour.", names[sure[0]].strip())
        return
    doubtful = [at for at in likely if len(meant[at]) > len(words[at]) / 50]
    doubtful += [at for at in free if _BEHAVIOUR_LIKE.search(fold_name(names[at]))]
    if doubtful:
        name = names[doubtful[0]].strip()
        raise Refusal(
            f"the column {name!r} may be the behaviour. If so, set input.behaviour={name}; "
            "if every row is a purchase, set input.behaviour=none."
        )


def _join_date_and_clock(
    columns: dict[str, int],
    constants: dict[str, str],
    names: Sequence[str],
    sample: Sequence[Sequence[str]],
    folders: Mapping[str, str],
) -> None:
    """A column of times like 08:15 needs the column of dates beside it, or the date of its folder."""
    if "time" in columns and any(map(_CLOCK.fullmatch, sample[columns["time"]][:20])):
        others = ["" if at in columns.values() else name for at, name in enumerate(names)]
        if len(found := _candidates("time", others)) == 1:
            columns["clock"], columns["time"] = columns["time"], found[0]
        elif not found and (found := _candidates("time", list(folders))):
            columns["clock"], constants["time"] = columns.pop("time"), list(folders.values())[found[0]]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name.strip()[:40]) for name in names[:40]) + (", ..." if len(names) > 40 else "")
