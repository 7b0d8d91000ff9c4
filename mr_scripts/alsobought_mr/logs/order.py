"""Whether 05/06/2021 is in May or in June. The settings say, or else the file as a whole; never the row."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

import polars as pl

from alsobought_mr.errors import Refusal
from alsobought_mr.parsing import dates
from alsobought_mr.parsing.chunk import Chunk
from alsobought_mr.parsing.layout import Layout, Order

RECENT = timedelta(days=60)


def of_pattern(pattern: str) -> Order | None:
    if match := re.match(r"%-?([dm]).%-?[dm].%[Yy]", pattern):
        return "day first" if match[1] == "d" else "month first"
    return None


def is_suggested(lines: list[str]) -> bool:
    """Whether these lines have anything like such a date. Most logs have not, and are spared a pass."""
    return pl.Series(lines).str.contains(r"(^|[^0-9./-])[0-9]{1,2}[-/.][0-9]{1,2}[-/.][0-9]{2}").any()


def of_file(blocks: Iterable[tuple[int, bytes]], layout: Layout, *, usual: Order | None) -> Order | None:
    """`usual` is the order of the log's system, which holds unless a spreadsheet has plainly changed it.

    None leaves such dates to be rejected, which is right for a few strays among other forms.
    """
    found, share = _open_dates(blocks, layout)
    day_first = {date for date in found if dates.parse(date, "day first")}
    month_first = {date for date in found if dates.parse(date, "month first")}
    only_day, only_month = sorted(day_first - month_first), sorted(month_first - day_first)
    if usual and not (only_day if usual == "month first" else only_month):
        return usual
    # 21-06-13 proves nothing, as it may begin with its year. No country puts the month first with points.
    proof = any(re.search(r"\d{4}", date) for date in only_day) or all("." in date for date in found)
    year_first = _may_begin_with_year(day_first)
    if found and proof and not only_month and not year_first:
        return "day first"
    if only_month and not only_day:
        return "month first"
    doubtful = only_day[:1] + only_month[:1] or sorted(d for d in day_first if not dates.parse(d, None))[:1]
    if year_first and not doubtful:
        doubtful = [min(day_first)]
    if not doubtful or share < 0.5:
        return None
    mark, year = re.sub(r"\d", "", doubtful[0])[0], "%Y" if re.search(r"\d{4}", doubtful[0]) else "%y"
    raise Refusal(
        f"the order of day and month is ambiguous in dates such as {' and '.join(doubtful)}. Set "
        f"input.time_format to {mark.join(['%d', '%m', year])} if the day is first, "
        f"or to {mark.join(['%m', '%d', year])} if the month is"
        + (f", or to {mark.join(['%y', '%m', '%d'])} if the year is." if year == "%y" else ".")
    )


def _may_begin_with_year(written: set[str]) -> bool:
    """Whether dates such as 24.03.01, which can be read day first, make as much sense year first.

    A log covers one stretch of the past, and the wrong reading scatters its days over the years.
    A single date shows nothing of the kind, so it is read day first only if that makes it recent.
    """
    if not written or not all(re.fullmatch(r"\d\d\D\d\d?\D\d\d", date) for date in written):
        return False
    by_day = sorted(filter(None, (dates.parse(date, "day first") for date in written)))
    by_year = sorted(filter(None, (dates.parse(f"20{date}", None) for date in written)))
    tomorrow = datetime.now() + timedelta(days=1)
    if len(by_year) < len(by_day) or by_year[-1] > tomorrow or by_year == by_day:
        return False
    if tomorrow - RECENT < by_day[0] and by_day[-1] <= tomorrow:
        return False
    return by_year[-1] - by_year[0] <= by_day[-1] - by_day[0]


def _open_dates(blocks: Iterable[tuple[int, bytes]], layout: Layout) -> tuple[set[str], float]:
    """The distinct dates that could be in either order, and the share of times that have one."""
    found, matched, total = set[str](), 0, 0
    for _, data in blocks:
        written = Chunk(data, layout).fields()["time"].drop_nulls()
        if written.dtype == pl.String:
            days = written.str.strip_chars().str.extract(dates.EITHER_WAY, 0).drop_nulls()
            found.update(days.unique())
            matched, total = matched + len(days), total + len(written)
        if not found:
            break
    return found, matched / max(total, 1)
