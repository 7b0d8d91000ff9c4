"""The layout of a text log, from its first lines."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from statistics import mode
from typing import Any

from alsobought.core.errors import Refusal
from alsobought.ingest.logs import columns
from alsobought.ingest.logs.vocabulary import COLUMNS, behaviours, fold_name
from alsobought.settings.input import Input
from alsobought_mr.parsing.chunk import decode_object, split_cells, value_at
from alsobought_mr.parsing.layout import SEPARATORS, Layout
from alsobought_mr.parsing.text import fold_word

SAMPLE_ROWS = 200
TITLE_ROWS = 30
COLUMN_LIMIT = 2000
_JSON_DOCUMENT = re.compile(r'\[\s*[{\[\]]|\{\s*"')
_TIME_LIKE = re.compile(r"\s*(\d{8}|\d+[-/.]\w+[-/.]\d\d|\w+ \w+,? \d{4})[^\t;|\x01]*$")


def sniff(lines: list[str], folders: Mapping[str, str], settings: Input) -> tuple[Layout, int]:
    """The layout, and how many lines come before the rows."""
    filled = [line.strip() for line in lines if line.strip()]
    records = [record for line in filled if line.startswith("{") and (record := decode_object(line))]
    if records and len(records) >= len(filled) / 10:
        return _json(records, folders, settings), 0
    if _JSON_DOCUMENT.match("".join(filled[:2])):
        raise Refusal(
            "this is JSON, but not one object a line. Make JSON Lines of it, as `jq -c '.[]'` does."
        )
    blank = next(number for number, line in enumerate(lines) if line.strip())
    layout, skipped = _delimited(lines[blank : blank + SAMPLE_ROWS], folders, settings)
    return layout, blank + skipped


def _delimited(lines: list[str], folders: Mapping[str, str], settings: Input) -> tuple[Layout, int]:
    tables = {separator: [split_cells(line, separator) for line in lines] for separator in SEPARATORS}
    separator = max(tables, key=lambda separator: _fit(tables[separator], settings))
    rows = tables[separator]
    if max(map(len, rows)) > COLUMN_LIMIT:
        raise Refusal(f"a line has more than {COLUMN_LIMIT} columns. Export only those that are needed.")
    header = _header(rows, settings)
    if header is None:
        names, (found, constants) = [], columns.by_position(folders, settings)
        if "time" in found:
            _check_positions(found, [row for row in rows if len(row) > 1], settings)
        width = _usual_width(rows, at_least=max(found.values()) + 1)
        skipped = int(bool(re.fullmatch(r'"?sep=."?', lines[0], re.IGNORECASE)))
    else:
        names, width, skipped = rows[header], len(rows[header]), header + 1
        sample = [[row[at] for row in rows[skipped:] if at < len(row)] for at in range(width)]
        found, constants = columns.by_name(names, sample, folders, settings)
    layout = Layout(
        "delimited",
        columns=found,
        constants=constants,
        separator=separator,
        width=width,
        headed=bool(names),
        titles=_titles(found, names),
    )
    return layout, skipped


def _usual_width(rows: list[list[str]], at_least: int) -> int:
    return mode([len(row) for row in rows if len(row) >= at_least] or [at_least])


def _fit(rows: list[list[str]], settings: Input) -> tuple[int, int, int]:
    """The right separator lays bare a header's names, or at least leaves times in cells of their own."""
    top = (row for row in rows[:TITLE_ROWS] if len(row) > 1 and not any(map(_TIME_LIKE.match, row)))
    named = max((len(columns.roles_named(row, settings)) for row in top), default=0)
    wide = [row for row in rows if len(row) >= 3]
    return named if named > 1 else 0, sum(any(map(_TIME_LIKE.match, row)) for row in wide), len(wide)


def _header(rows: list[list[str]], settings: Input) -> int | None:
    """Of the lines above the first event, the one that names most roles. Those above it are titles."""
    usual = _usual_width(rows, at_least=2)
    named, unknown = {}, []
    for number, row in enumerate(rows[:TITLE_ROWS]):
        cells = [cell.strip() for cell in row if cell.strip()]
        if len(cells) >= min(max(usual // 2, 3), 5) and any(map(_TIME_LIKE.match, cells)):
            break
        if len(roles := columns.roles_named(cells, settings)) > 1:
            named[number] = len(roles)
        elif len(row) == usual >= 3 and all(map(str.strip, row[:4])) and _could_be_names(cells, settings):
            unknown.append(number)
    return max(named, key=named.__getitem__) if named else next(iter(unknown), None)


def _could_be_names(cells: list[str], settings: Input) -> bool:
    """Tell an unknown header from a row with a broken time, which has a behaviour or ids with digits."""
    stems = {cell.rstrip("0123456789") for cell in cells}
    if len(stems) == 1:  # _c0, _c1, ... as Spark numbers columns, or 0, 1, ... as pandas does.
        return [cell.removeprefix(min(stems)) for cell in cells[:2]] in (["0", "1"], ["1", "2"])
    known = behaviours(settings)
    return all(fold_word(cell) not in known and not re.search(r"\d", cell) for cell in cells)


def _check_positions(found: Mapping[str, int], rows: list[list[str]], settings: Input) -> None:
    """If the times are plainly in another column, say where, instead of rejecting every row."""
    known = behaviours(settings)

    def holding(test: Callable[[str], object]) -> list[int]:
        counts = Counter(at for row in rows for at, cell in enumerate(row) if test(cell))
        return [at for at, count in counts.items() if count > max(len(rows) / 2, 4)]

    timed = holding(_TIME_LIKE.match)
    if timed and not any(re.search(r"\d", "".join(row[found["time"] :][:1])) for row in rows):
        worded = holding(lambda cell: fold_word(cell) in known)
        raise Refusal(
            f"it has no header, and column {found['time'] + 1} holds no times. Give the columns' positions, "
            f"perhaps input.time={timed[-1] + 1} and input.behaviour={worded[0] + 1 if worded else 'none'}; "
            f"input.user is now {found['user'] + 1} and input.item {found['item'] + 1}."
        )


def _titles(found: Mapping[str, int], names: list[str]) -> dict[str, list[str]]:
    if not {"user", "item"} <= found.keys():
        return {}
    usual = {role: [name for rank in COLUMNS[role] for name in rank] for role in COLUMNS if role in found}
    return {role: usual[role] + [fold_name(name) for name in names[found[role] :][:1]] for role in usual}


def _json(records: list[dict[str, Any]], folders: Mapping[str, str], settings: Input) -> Layout:
    paths = list(dict.fromkeys(path for record in records for path in _paths(record)))
    # A key that once holds an object is no column, even if it is null elsewhere.
    parents = {path[:length] for path in paths for length in range(1, len(path))}
    paths = [path for path in paths if path not in parents][:COLUMN_LIMIT]
    user = columns.wishes(settings).get("user", "0")
    if not user.isdecimal() and not any(
        fold_name(".".join(path)).endswith(fold_name(user)) for path in paths
    ):
        paths.append(tuple(user.split(".")))  # Anonymous events may leave the key out.
    values = [[value_at(record, list(path)) for record in records[:SAMPLE_ROWS]] for path in paths]
    sample = [[value for value in column if isinstance(value, str)] for column in values]
    found, constants = columns.by_name([".".join(path) for path in paths], sample, folders, settings)
    return Layout("json", keys={role: list(paths[at]) for role, at in found.items()}, constants=constants)


def _paths(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for key, value in reversed(record.items()):  # `decode_object` lists them backwards.
        if isinstance(value, dict) and len(above) < 5:
            yield from _paths(value, (*above, key))
        else:
            yield (*above, key)
