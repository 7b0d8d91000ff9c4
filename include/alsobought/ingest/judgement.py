"""Whether what the clean stage made of the logs can be trusted."""

import logging
from collections import Counter
from collections.abc import Mapping

from alsobought.core import remedies
from alsobought.settings.input import Input
from alsobought_mr.events import LOGGED
from alsobought_mr.parsing.text import ID_LIMIT, fold_word

log = logging.getLogger(__name__)

Tallies = Mapping[str, Mapping[str, int]]

FEW = 3
"""So many bad rows in a file may be strays. More of them show a fault in the file or in the settings."""
WHOLE_WORDS = {"add", "remove"}
"""Words in their own right, though known ones start with them."""

_POSITIONS = "check input.user, input.item, input.behaviour and input.time"
_SERIAL = "A spreadsheet's day numbers, such as 44360, must be saved as dates."
REMEDIES = {
    "malformed": "The line has too few or too many columns, a stray quote or broken JSON. Columns are "
    f"separated by a comma, tab, semicolon, | or \\x01; if these are, {_POSITIONS} (three columns need "
    "input.behaviour=none and input.time=3, or input.time=none if there is no time).",
    "no_item": "The item is missing; check input.item, or set input.behaviours.WORD=ignore for events "
    "that have none.",
    "encoding": "An id has bytes of another encoding; set input.encoding, for example to cp1252.",
    "control_character": "An id has a tab, a line break or another control character; check the export.",
    "damaged_id": "A spreadsheet or a float column has rewritten an id, as in 1.23457E+18, 1,234 or #REF!; "
    "export the log again with ids as text.",
    "long_id": f"An id is longer than the limit of {ID_LIMIT} bytes; check input.user and input.item.",
    "bad_time": f"The time is missing or in an unknown form; set input.time_format, or {_POSITIONS}. {_SERIAL} "
    "A zone's name, such as PST, needs the input.timezone that has it.",
    "ambiguous_date": "Day and month could be in either order; set input.time_format, such as %d/%m/%Y.",
    "impossible_time": "The time is before 1990 or in the future; check input.time and input.time_format. "
    + _SERIAL,
    "no_behaviour": "The behaviour is missing; if every row is a purchase, set input.behaviour=none.",
    "unknown_behaviour": "The behaviour is garbled; check input.behaviour.",
    "other_header": "A header with other columns follows rows; give each export as a file of its own.",
}

OUTCOMES = {
    "kept": "kept",
    "undoing": "of those are returns, cancellations or the like",
    "ignored_behaviour": "ignored, as their behaviour means ignore",
    "ignored_no_item": "ignored, as they are about no item",
    "ignored_no_quantity": "ignored, as none was bought",
    "ignored_part": "ignored, as they are part of another line",
    "anonymous": "anonymous, as they have no user, visitor, session or order",
    **{f"rejected_{reason}": f"rejected as {reason}" for reason in REMEDIES},
}


def outcomes(tally: Counter[str]) -> list[tuple[int, str]]:
    """Return how many rows met each fate."""
    return [(tally[key], text) for key, text in OUTCOMES.items() if tally[key]]


def judge(tallies: Tallies, settings: Input, clicks_before: bool) -> dict[str, str]:
    """Return why each log that was misunderstood must be set aside, and warn of the others' rejected rows."""
    total = _total(tallies)
    known = [key.removeprefix("known:") for key in total if key.startswith("known:")]
    unknown = {name: words for name, tally in tallies.items() if (words := _unknown_words(tally, known))}
    ask_for_words = _ask_for_words(unknown) if unknown else None
    ask_for_pv = _lone_pv(total, settings, clicks_before)

    reasons = {}
    for name, tally in tallies.items():
        own = Counter(tally)
        if name in unknown:  # Those rows have a message of their own.
            own["rejected"] -= own.pop("rejected_unknown_behaviour")
        complaints = [name in unknown and ask_for_words, own["known:pv"] and ask_for_pv]
        if own["rejected_other_header"]:
            complaints = [
                f"Two logs seem to be joined in one file.\n{_explain('other_header', own, {name: own})}"
            ]
        elif own["rejected"] > FEW:
            complaints.append(_too_many_rejected({name: own}, settings))
        if any(complaints):
            reasons[name] = "\n".join(str(each) for each in complaints if each)

    # One stray row is a large share of a small log, so logs with only a few are judged together.
    others = {name: tally for name, tally in tallies.items() if name not in reasons}
    if _too_many_rejected(others, settings):
        reasons |= {
            name: why for name in others if (why := _too_many_rejected({name: others[name]}, settings))
        }
    _warn({name: tally for name, tally in others.items() if name not in reasons})
    return reasons


def _total(tallies: Tallies) -> Counter[str]:
    total: Counter[str] = Counter()
    for tally in tallies.values():
        total.update(tally)
    return total


def _too_many_rejected(tallies: Tallies, settings: Input) -> str | None:
    total, limit = _total(tallies), settings.max_rejected_share
    if not total["rejected"] or total["rejected"] / total["read"] <= limit:
        return None
    return (
        f"{total['rejected']:,} of {total['read']:,} rows were rejected, more than input.max_rejected_share "
        f"({limit:g}), in {min(tallies)}.{_details(total, tallies)}"
    )


def _warn(tallies: Tallies) -> None:
    total = _total(tallies)
    if total["rejected"]:
        counts = f"{total['rejected']:,} of {total['read']:,}"
        log.warning("%s rows were rejected and kept aside.%s", counts, _details(total, tallies))
    for name, tally in tallies.items():
        if lines := [int(key.partition(":")[2]) for key in tally if key.startswith("swallowing:")]:
            log.warning(
                "%s line %d has a quoted cell that seems to hold whole rows. It is read as one row, as CSV has it. "
                "If the quote is a stray one, remove it.",
                name,
                min(lines),
            )
    if formatted := [name for name, tally in tallies.items() if tally.get("formatted_ids")]:
        log.warning(
            "%s has ids that look like formatted numbers, with points between thousands or full-width "
            "digits. They are read as written: 1.234 is not 1234. If that is wrong, export ids as text.",
            formatted[0],
        )


def _details(total: Counter[str], tallies: Tallies) -> str:
    reasons = sorted((r for r in REMEDIES if total[f"rejected_{r}"]), key=lambda r: -total[f"rejected_{r}"])
    return "".join(f"\n{_explain(reason, total, tallies)}" for reason in reasons[:4])


def _explain(reason: str, total: Counter[str], tallies: Tallies) -> str:
    name = max(tallies, key=lambda name: tallies[name].get(f"rejected_{reason}", 0))
    examples = (key.split(":", 3)[2:] for key in tallies[name] if key.startswith(f"example:{reason}:"))
    line, value = min(examples, key=lambda example: int(example[0]), default=("?", ""))
    where = f"{name} line {line}" + (f" ({value!r})" if value else "")
    return f"  rejected_{reason}: {total[f'rejected_{reason}']:,}, such as {where}. {REMEDIES[reason]}"


def _lone_pv(total: Counter[str], settings: Input, clicks_before: bool) -> str | None:
    if (
        not total["known:pv"]
        or total["clicks"]
        or clicks_before
        or "pv" in map(fold_word, settings.behaviours)
    ):
        return None
    return (
        f"The logs have {total['known:pv']:,} rows of pv and no clicks, so pv is ambiguous. If it is a view of a "
        "product's page, set input.behaviours.pv=click; if an impression, set input.behaviours.pv=ignore."
    )


def _unknown_words(tally: Mapping[str, int], known: list[str]) -> dict[str, int]:
    """Return the rows of each behaviour in a log that is neither known nor merely garbled."""
    words = {key.removeprefix("word:"): n for key, n in sorted(tally.items()) if key.startswith("word:")}
    all_listed = sum(words.values()) == tally.get("rejected_unknown_behaviour", 0)
    return {word: n for word, n in words.items() if n > FEW or not all_listed or not _is_garbled(word, known)}


def _ask_for_words(words_by_log: Tallies) -> str:
    counts: Counter[str] = Counter()
    spellings = dict[str, str]()
    for word, count in _total(words_by_log).items():
        counts[spellings.setdefault(fold_word(word), word)] += count
    lines = [
        f"{min(words_by_log)} has behaviours that are not known. Set each to {', '.join(LOGGED)} or ignore:"
    ]
    for word, count in counts.most_common(20):
        shown = word if word.isprintable() else ascii(word)
        lines.append(f"  {remedies.setting('input.behaviours', shown, '...')}  ({count:,} rows)")
    if len(counts) > 20:
        lines.append("  and more.")
    if any("\ufffd" in word for word in counts):
        lines.append("If they look garbled, set input.encoding to what the file was saved in.")
    lines.append("If that is the wrong column, set input.behaviour to the right one, or to none.")
    return "\n".join(lines)


def _is_garbled(word: str, known: list[str]) -> bool:
    """The start of another word in these logs, as a cut line leaves it, or what no one would log."""
    folded = fold_word(word)
    is_cut = folded.isalpha() and any(other.startswith(folded) for other in known)
    return (is_cut and folded not in WHOLE_WORDS) or not word.isprintable() or "\ufffd" in word
