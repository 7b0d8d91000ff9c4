"""The layout of a log, from its first rows."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import mode

from alsobought_mr.errors import Refusal
from alsobought_mr.layouts import LogLayout, fitting, fold_name
from alsobought_mr.logs import columns, doubts, latecomers, sample, systems
from alsobought_mr.logs.columns import NONE, Choice
from alsobought_mr.logs.sample import COLUMN_LIMIT, Column
from alsobought_mr.logs.text import Text
from alsobought_mr.logs.vocabulary import COLUMNS, behaviours
from alsobought_mr.parsing import delimited
from alsobought_mr.parsing.chunk import decode_object
from alsobought_mr.parsing.ids import NOBODY
from alsobought_mr.parsing.input import Input
from alsobought_mr.parsing.layout import SEPARATORS, Layout
from alsobought_mr.parsing.text import fold_word

TOP_ROWS = 200
TITLE_ROWS = 30
_JSON_DOCUMENT = re.compile(r'\[\s*[{\[\]]|\{\s*"')
_TIME_LIKE = re.compile(r"\s*(\d{8}|\d+[-/.]\w+[-/.]\d\d|\w+ \w+,? \d{4})[^\t;|\x01]*$")


@dataclass(frozen=True)
class Understanding:
    chosen: Choice
    unused: list[Column]
    system: LogLayout | None
    """The shop system's export that the log is."""


def choose(found: list[Column], folders: Mapping[str, str], settings: Input, *, named: bool) -> Understanding:
    """Each role's column, or else a question. Columns that are only numbered count as having no names."""
    asked, names = columns.wishes(settings), [column.name for column in found]
    if system := fitting(LogLayout, names):
        asked = systems.wishes(system, found, asked)
    if named and ({"user", "item", "time"} <= asked.keys() or not _are_numbered(names)):
        chosen, rivalries = columns.by_name(found, folders, settings, asked=asked)
        doubted = [doubts.Doubt(reason, {role: doubts.OPEN}) for role, reason in rivalries.items()]
        if not system or system.is_open or system.instead:
            doubted += doubts.about_names(chosen, found, set(rivalries), settings, asked=asked)
    else:
        chosen = columns.by_position(found, folders, settings)
        doubted = doubts.about_positions(chosen, found, settings)
    if doubted:
        raise doubts.Question(doubted, found)
    return Understanding({"user": NONE["user"], **chosen}, columns.spare(found, chosen), system)


def of_text(
    log: Text, lines: list[str], folders: Mapping[str, str], settings: Input
) -> tuple[Layout, Understanding, int]:
    """The shape of the lines, the chosen columns, and how many lines come before the rows."""
    filled = [line.strip() for line in lines if line.strip()][: sample.ROWS]
    records = [record for line in filled if line.startswith("{") and (record := decode_object(line))]
    if records and len(records) >= len(filled) / 10:
        records += filter(None, map(decode_object, latecomers.find(log, filled, settings)))
        found = columns.with_unseen_keys(sample.of_records(records), settings)
        return Layout("json"), choose(found, folders, settings, named=True), 0
    if _JSON_DOCUMENT.match(start := "".join(filled[:2])):
        command = "jq -c '.[]'" if start.startswith("[") else "jq -c ."
        raise Refusal(f"this is JSON, but not one object a line. Make JSON Lines of it, as `{command}` does.")
    blank = next(number for number, line in enumerate(lines) if line.strip())
    layout, chosen, skipped = _delimited(lines[blank : blank + sample.ROWS], folders, settings)
    return layout, chosen, blank + skipped


def _delimited(
    lines: list[str], folders: Mapping[str, str], settings: Input
) -> tuple[Layout, Understanding, int]:
    separator = max(
        SEPARATORS, key=lambda s: _fit([*delimited.records(lines[:TOP_ROWS], s).values()], settings)
    )
    records = delimited.records(lines, separator) or {0: []}
    rows = list(records.values())
    if max(map(len, rows)) > COLUMN_LIMIT:
        raise Refusal(f"a line has more than {COLUMN_LIMIT} columns. Export only those that are needed.")
    header = _header(rows[:TOP_ROWS], settings)
    if header is None:
        skipped = first = int(bool(re.fullmatch(r'"?sep=."?', lines[0], re.IGNORECASE)))
        names = [str(number + 1) for number in range(max(map(len, rows)))]
    else:
        first, names = header + 1, rows[header]
        skipped = list(records)[header] + 1 + "".join(names).count("\n")
    found = choose(sample.of_rows(names, rows[first:]), folders, settings, named=header is not None)
    reach = _reach(found.chosen)
    width = _usual_width(rows, at_least=reach) if header is None else max(len(names), reach)
    titles, headed = _titles(found.chosen), header is not None
    return Layout("delimited", separator=separator, titles=titles, headed=headed, width=width), found, skipped


def _reach(chosen: Choice) -> int:
    return max((column.position or 0) + 1 for column in chosen.values())


def _usual_width(rows: list[list[str]], at_least: int) -> int:
    return mode([len(row) for row in rows if len(row) >= at_least] or [at_least])


def _fit(rows: list[list[str]], settings: Input) -> tuple[int, int, int, int]:
    """The right separator lays bare a header's names, or at least leaves times in cells of their own."""
    top = (row for row in rows[:TITLE_ROWS] if len(row) > 1 and not any(map(_TIME_LIKE.match, row)))
    named = max((len(columns.roles_named(row, settings)) for row in top), default=0)
    wide = [row for row in rows if len(row) >= 3]
    timed = sum(any(map(_TIME_LIKE.match, row)) for row in wide)
    return named if named > 1 else 0, timed, len(wide), sum(len(row) > 1 for row in rows)


def _header(rows: list[list[str]], settings: Input) -> int | None:
    """Of the lines above the first event, the one that names most roles. Those above it are titles."""
    usual = _usual_width(rows, at_least=2)
    # Where the log may have no times, a line of words is as likely to be a row, unless digits follow it.
    needs_times = usual > 3 and columns.wishes(settings).get("time") != "none"
    words_stand_out = needs_times or any(re.search(r"\d", "".join(row)) for row in rows[1:])
    named, unknown = dict[int, int](), []
    for number, row in enumerate(rows[:TITLE_ROWS]):
        cells = [cell.strip() for cell in row if cell.strip()]
        roles = columns.roles_named(cells, settings)
        is_event = len(cells) >= min(max(usual // 2, 3), 5) and any(map(_TIME_LIKE.match, cells))
        if is_event and (named or len(roles) < 3):  # A note beside the header may be a date.
            break
        is_full = len(row) == usual and all(map(str.strip, row[:4])) and (usual >= 3 or number == 0)
        could_be_names = is_full and (
            _are_numbered(cells) or (words_stand_out and _are_words(cells, settings))
        )
        if len(roles) > 1:
            named[number] = len(roles)
        elif could_be_names or (number == 0 and len(row) == usual and _stands_out(row, rows[1:], settings)):
            unknown.append(number)
    return max(named, key=named.__getitem__) if named else next(iter(unknown), None)


def _are_words(cells: list[str], settings: Input) -> bool:
    """Tell an unknown header from a row with a broken time, which has a behaviour or ids with digits."""
    known = behaviours(settings)
    return all(fold_word(cell) not in known and not re.search(r"\d", cell) for cell in cells)


def _stands_out(first: list[str], rows: list[list[str]], settings: Input) -> bool:
    """Whether a line is a header despite its digits: it has a word above the times, and nothing of the rows."""
    below = sample.of_rows(first, rows)
    names = [column.name for column in below]
    return (
        any(column.holds_times and re.match(r"[^\W\d]", column.name) for column in below)
        and not any(name.isdecimal() or (name and name in NOBODY) for name in names)
        and not any(column.name in column.filled for column in below)
        and fold_word("".join(names[2:3])) not in behaviours(settings)
    )


def _are_numbered(names: list[str]) -> bool:
    """Spark calls columns _c0, _c1 and so on, Hive _col0, and pandas 0, 1."""
    stem = names[0].rstrip("0123456789") if names else ""
    return len(names) >= (3 if stem else 4) and any(
        names == [f"{stem}{first + number}" for number in range(len(names))] for first in (0, 1)
    )


def _titles(chosen: Choice) -> dict[str, list[str]]:
    """The names by which to know the header if it comes again, as it does in files that were joined."""
    placed = {role: chosen[role].name for role in columns.POSITIONS if chosen[role].position is not None}
    if "item" not in placed or len(placed) < 2:
        return {}
    usual = {role: [name for rank in COLUMNS[role] for name in rank] for role in placed}
    return {role: usual[role] + [fold_name(name)] * (not name.isdecimal()) for role, name in placed.items()}
