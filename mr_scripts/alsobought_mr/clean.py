"""The clean stage: chunks of raw logs in; each day's events, the rejected rows and a tally out."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from alsobought_mr import events
from alsobought_mr.events import BUY, CLICK, FIELDS, REQUIRED
from alsobought_mr.parsing import dates, guests, ids, purchases, times
from alsobought_mr.parsing.chunk import Chunk
from alsobought_mr.parsing.layout import SEPARATORS, Layout
from alsobought_mr.parsing.text import fold_word
from alsobought_mr.records.blocks import FEW_ROWS, pack
from alsobought_mr.records.streaming import Record, Task, main

COUNTERS = ("read", "kept", "ignored", "anonymous", "rejected")
CODES = {name: code for code, name in enumerate((*events.NAMES, "ignore"))}
HARMLESS = ("anonymous", "ignored_behaviour", "ignored_no_item", "ignored_no_quantity", "ignored_part")
"""The reasons to leave out a row that say nothing against the log."""
ABOUT_PAGES = ("pageview", "pageviewed")
"""These words are clicks where they come with an item, but most pages are about none."""
TEXT_LIMIT = 1000
"""Characters kept of a rejected line."""
WORD_LIMIT = 30
"""Unknown behaviours listed for one chunk."""


def mapper(task: Task, records: Iterable[Record]) -> Iterator[Record]:
    for key, data in records:
        about = json.loads(key)
        chunk, source = Chunk(data, Layout(**about["layout"])), about["source"]
        tally: Counter[str] = Counter(dict.fromkeys(COUNTERS, 0))
        rows, rules = _interpret(chunk, task.params, tally)
        zone = task.params["timezone"]
        sign_ins = _sign_ins(rows, rules, chunk, zone)
        unusable = rows.select(pl.any_horizontal(rules.values()).fill_null(False)).to_series()
        if unusable.any():
            others = rows.filter(unusable)
            rows = rows.filter(~unusable)
            if len(rejected := _set_aside(others, rules, chunk, about["line"], tally)):
                yield f"rejected/{source}".encode(), pack(rejected, "zstd")
        if len(rows) and chunk.layout.kind != "table":  # These tell a mended text from a copy that was cut.
            yield f"ends/{source}/{about['line']}".encode(), pack(rows[[0, -1], REQUIRED])
        tally.update(f"swallowing:{about['line'] + line}" for line in chunk.swallowing()[:1])
        tally.update(
            kept=len(rows), sign_ins=len(sign_ins), with_order=rows["order"].count() if "order" in rows else 0
        )
        for kind, own in (*_by_kind(rows), (events.SIGN_INS, sign_ins)):
            tally["undoing"] += len(own) * (kind == events.UNDOING)
            for day, of_day in times.by_day(own, zone) if len(own) else ():
                distinct = (
                    of_day
                    if of_day.width > len(REQUIRED) and kind != events.EVENTS
                    else _without_repeats(of_day)
                )
                tally.update({"repeated": len(of_day) - len(distinct), f"{kind}:{day}": len(distinct)})
                yield f"{kind}/{source}/{day}".encode(), pack(distinct, "lz4")
        tally["ignored"] = sum(tally[reason] for reason in HARMLESS if reason.startswith("ignored"))
        tally["read"] = sum(tally[name] for name in COUNTERS[1:])
        task.counters.update({name: count for name, count in tally.items() if name.startswith(COUNTERS)})
        yield f"tally/{source}".encode(), json.dumps(tally).encode()


def _interpret(
    chunk: Chunk, params: dict[str, Any], tally: Counter[str]
) -> tuple[pl.DataFrame, dict[str, pl.Expr]]:
    """The rows' values, and the rules by which a row is not kept. The first rule that holds decides."""
    raw = chunk.fields()
    users, user_faults = ids.read_users(raw, chunk.is_plain, with_guests=chunk.layout.guests)
    items, item_faults = ids.read(raw["item"], chunk.is_plain)
    for column, faults in (users, user_faults), (items, item_faults):
        if "damaged_id" in faults:  # Otherwise the ids are too plain for this.
            tally["formatted_ids"] += int(column.str.contains(ids.FORMATTED).sum())
    rows = raw.with_columns(
        *(mask.alias(f"user {fault}") for fault, mask in user_faults.items()),
        *(mask.alias(f"item {fault}") for fault, mask in item_faults.items()),
        user=users,
        item=items,
        word=pl.col("behaviour").fill_null(""),
        written="time",
        userless=pl.col("user").is_null(),
        behaviour=_behaviours(raw["behaviour"].fill_null(""), params["behaviours"], tally),
        time=times.read(raw["time"], params["timezone"], chunk.layout.order, params["time_format"]),
    )
    behaviour, time = pl.col("behaviour"), pl.col("time")
    rows = rows.with_columns(
        ids.read_optional(raw[role], chunk.is_plain).alias(role)
        for role in ("order", "visitor", "part")
        if role in raw
    )
    if chunk.layout.of_visitors:
        rows = rows.with_columns(visitor=pl.when(~pl.col("userless")).then("user"))
    rows = purchases.interpret(rows, by_line=chunk.layout.by_line)
    if "quantity" in rows and (undone := [role for role in rows.columns if role.startswith("undone")]):
        left = pl.col("quantity") - pl.sum_horizontal(pl.lit(purchases.magnitudes(rows[r])) for r in undone)
        rows = rows.with_columns(quantity=pl.when(behaviour == BUY).then(left.clip(0)).otherwise("quantity"))
    # In an order, no quantity is news: an earlier delivery may have had one.
    is_nothing = (behaviour == BUY) & (pl.col("quantity") == 0) if "quantity" in rows else pl.lit(False)
    words = rows["word"].filter(items.is_null()).unique()
    pages = [word for word in words if fold_word(word) in (*ABOUT_PAGES, *chunk.layout.about_pages)]
    about_page = pl.col("word").is_in(pages) if pages else pl.lit(False)
    # A spreadsheet's closing line has no user, item or time, and its word `Total` is no guest's order id.
    is_total = pl.col("userless") & pl.col("item").is_null() & time.is_null()
    rules = {
        "malformed": ~pl.col("whole"),
        "anonymous": pl.col("user").is_null() | is_total,
        "ignored_behaviour": behaviour == CODES["ignore"],
        "ignored_no_quantity": is_nothing & pl.col("order").is_null() if "order" in rows else is_nothing,
        "ignored_part": pl.col("part").is_not_null() if "part" in rows else pl.lit(False),
        "ignored_no_item": pl.col("item").is_null() & (behaviour.is_null() | about_page) & time.is_not_null(),
        "no_item": pl.col("item").is_null(),
        **{fault: pl.any_horizontal(pl.col(f"^(user|item) {fault}$")) for fault in user_faults | item_faults},
        "bad_time": time.is_null(),
        "impossible_time": ~time.is_between(params["earliest"], params["latest"]),
        "unknown_behaviour": behaviour.is_null(),
    }
    return rows, rules


def _sign_ins(rows: pl.DataFrame, rules: dict[str, pl.Expr], chunk: Chunk, zone: str) -> pl.DataFrame:
    """Return who was seen with which visitor or session id on each day, even in rows that are about no item."""
    kinds = [kind for kind in ("visitor", "session") if kind in rows]
    if not kinds or not chunk.layout.guests or chunk.layout.of_visitors:
        return pl.DataFrame()
    faults = pl.any_horizontal(rules["malformed"], rules["impossible_time"], pl.col("^user .+$"))
    known = rows.filter(~faults, ~pl.col("user").str.contains(guests.GUEST))
    days = known.select(
        "user", behaviour=pl.lit(events.SIGN_IN, pl.UInt8), time=times.midnights(known["time"], zone)
    )
    seen = (days.with_columns(item=ids.read_guests(known[kind], chunk.is_plain)) for kind in kinds)
    return pl.concat(seen).select(REQUIRED).drop_nulls().unique(maintain_order=True)


def _by_kind(rows: pl.DataFrame) -> Iterator[tuple[str, pl.DataFrame]]:
    """Sort events into their kinds, each without the fields that none of its events has."""
    rows = rows.select(name for name in FIELDS if name in rows)
    undoing = [code for code, each in enumerate(events.BEHAVIOURS) if each.kind == events.UNDOING]
    tests = {
        events.UNDOING: pl.col("behaviour").is_in(undoing),
        events.PURCHASES: pl.col("behaviour") == BUY,
    }
    found = {}
    for kind, test in tests.items():
        if (chosen := rows.select(test).to_series()).any():
            found[kind], rows = rows.filter(chosen), rows.filter(~chosen)
    for kind, own in {events.EVENTS: rows, **found}.items():
        yield kind, own.select(column for column in own if column.count())


def _behaviours(words: pl.Series, meanings: dict[str, str], tally: Counter[str]) -> pl.Series:
    # Comparing is many times cheaper than hashing, and the first rows usually show every word.
    masks = {word: words == word for word in words.head(5000).unique().head(8)}
    counts = {word: int(mask.sum()) for word, mask in masks.items()}
    if sum(counts.values()) < len(words):
        masks, counts = {}, dict(words.value_counts().iter_rows())
    codes = {}
    for word, count in counts.items():
        folded = fold_word(word)
        codes[word] = CODES.get(meanings.get(folded, ""))
        tally["clicks"] += count * (codes[word] == CLICK)
        if folded in meanings:
            tally[f"known:{folded}"] += count
    if masks and None not in codes.values():
        return reduce(add, (mask.cast(pl.UInt8) * codes[word] for word, mask in masks.items()))
    return words.replace_strict(codes, return_dtype=pl.UInt8)


def _set_aside(
    rows: pl.DataFrame, rules: dict[str, pl.Expr], chunk: Chunk, first_line: int, tally: Counter[str]
) -> pl.DataFrame:
    """Count the rows that are not kept, and return the rejected ones."""
    reason, written = pl.col("reason"), pl.col("written").cast(pl.String).str.strip_chars()
    rows = rows.with_columns(
        reason=pl.coalesce(pl.when(rule).then(pl.lit(name)) for name, rule in rules.items())
    )
    harmless = reason.is_in(HARMLESS) & pl.col("time").is_not_null()
    tally.update(dict(rows.filter(harmless)["reason"].value_counts().iter_rows()))
    rows = rows.filter(~harmless)  # The rest need their text, and a line with no time may be no row at all.
    if rows.is_empty():
        return rows
    rows = rows.with_columns(
        text=chunk.lines.gather(rows["line"]), line=pl.col("line").cast(pl.Int64) + first_line
    )
    rows = _without_headers_and_blanks(rows, chunk.layout).with_columns(
        pl.when(reason == "bad_time", chunk.layout.order is None, written.str.contains(dates.EITHER_WAY))
        .then(pl.lit("ambiguous_date"))
        .when(reason == "bad_time", written.str.contains("^-?[0-9]+$"))
        .then(pl.lit("impossible_time"))
        .when(reason == "unknown_behaviour", pl.col("word").str.strip_chars().is_in(ids.NOBODY))
        .then(pl.lit("no_behaviour"))
        .otherwise(reason)
        .alias("reason")
    )
    for (name,), group in rows.group_by("reason"):
        if name in HARMLESS:
            tally[name] += len(group)
            continue
        # Messages outlive `forget`, so an example quotes the time's cell and never the line.
        value = group.select(written).item(0, 0) if name.endswith(("time", "date")) else None
        example = f"example:{name}:{group['line'][0]}:{(value or '')[:40]}"
        tally.update({"rejected": len(group), f"rejected_{name}": len(group), example: 1})
    words = rows.filter(reason == "unknown_behaviour")["word"].str.strip_chars().str.head(80)
    tally.update(
        {f"word:{word}": n for word, n in words.value_counts(sort=True).head(WORD_LIMIT).iter_rows()}
    )
    rejected = rows.filter(~reason.is_in(HARMLESS))
    return rejected.select("line", "reason", pl.col("text", "user").str.head(TEXT_LIMIT))


def _without_headers_and_blanks(rows: pl.DataFrame, layout: Layout) -> pl.DataFrame:
    """Joined files repeat their header. One with the columns elsewhere would make the rows below it lie."""
    if layout.kind == "table":
        return rows
    text = pl.col("text")
    rows = rows.filter(~text.str.contains(rf'^[\s"{SEPARATORS}\x00\x1a\u200b\ufeff]*$'))
    if not layout.titles:
        return rows

    def folded(column: str, keeping: str = "") -> pl.Expr:
        return pl.col(column).str.to_lowercase().str.replace_all(rf"[^\p{{L}}\p{{N}}{keeping}]", "")

    columns = {"user": "user", "item": "item", "time": "written", "behaviour": "word"}
    same = pl.all_horizontal(folded(columns[role]).is_in(names) for role, names in layout.titles.items())
    cells = folded("text", keeping=SEPARATORS).str.extract_all(f"[^{SEPARATORS}]+")
    named = (cells.list.eval(pl.element().is_in(names)).list.any() for names in [*layout.titles.values()][:2])
    other = pl.all_horizontal(*named, ~text.str.contains("[0-9]"))
    rows = rows.filter(~same.fill_null(False))
    return rows.with_columns(reason=pl.when(other).then(pl.lit("other_header")).otherwise("reason"))


def _without_repeats(rows: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows that repeat an earlier one, so that the driver seldom has to rewrite a block for them."""
    if len(rows) <= FEW_ROWS:
        return rows
    identity = rows.select(REQUIRED)
    hashes = identity.hash_rows()
    ordered = np.sort(hashes.to_numpy())
    twice = pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])
    suspects = identity.with_row_index("row").filter(hashes.is_in(twice.implode()))
    repeats = suspects.filter(~pl.struct(identity.columns).is_first_distinct())["row"]
    return rows.filter(~pl.row_index().is_in(repeats.implode())) if len(repeats) else rows


if __name__ == "__main__":
    main(mapper)
