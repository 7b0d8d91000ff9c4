"""Whether what the clean stage made of the logs can be trusted."""

import logging
import shlex
from collections import Counter
from collections.abc import Mapping

from alsobought.core.errors import Refusal
from alsobought.settings.input import Input
from alsobought_mr.parsing.text import ID_LIMIT, fold_word

log = logging.getLogger(__name__)

Tallies = Mapping[str, Mapping[str, int]]

FEW = 3
"""Rows in a file that may have the same garbled behaviour before it counts as a word."""
WHOLE_WORDS = {"add", "remove"}
"""Words in their own right, though known ones start with them."""

_POSITIONS = "check input.user, input.item, input.behaviour and input.time"
_SERIAL = "A spreadsheet's day numbers, such as 44360, must be saved as dates."
REMEDIES = {
    "malformed": "The line has too few or too many columns, a stray quote or broken JSON. Columns are "
    f"separated by a comma, tab, semicolon, | or \\x01; if these are, {_POSITIONS} (three columns need "
    "input.behaviour=none and input.time=3).",
    "no_item": "The item is missing; check input.item, or set input.behaviours.WORD=ignore for events "
    "that have none.",
    "encoding": "An id has bytes of another encoding; set input.encoding, for example to cp1252.",
    "control_character": "An id has a tab, a line break or another control character; check the export.",
    "damaged_id": "A spreadsheet or a float column has rewritten an id, as in 1.23457E+18, 1,234 or #REF!; "
    "export the log again with ids as text.",
    "long_id": f"An id is longer than the limit of {ID_LIMIT} bytes; check input.user and input.item.",
    "bad_time": f"The time is missing or in an unknown form; set input.time_format, or {_POSITIONS}. {_SERIAL}",
    "ambiguous_date": "Day and month could be in either order; set input.time_format, such as %d/%m/%Y.",
    "impossible_time": "The time is before 1990 or in the future; check input.time and input.time_format. "
    + _SERIAL,
    "no_behaviour": "The behaviour is missing; if every row is a purchase, set input.behaviour=none.",
    "unknown_behaviour": "The behaviour is garbled; check input.behaviour.",
    "other_header": "A header with other columns follows rows; give each export as a file of its own.",
}


def verdict(tallies: Tallies, settings: Input, clicks_before: bool) -> None:
    """Refuse logs that were misunderstood, and warn of rejected rows. `tallies` has one for each file."""
    total: Counter[str] = Counter()
    for tally in tallies.values():
        total.update(tally)
    if total["rejected_other_header"]:
        raise Refusal(f"Two logs seem to be joined in one file.\n{_explain('other_header', total, tallies)}")
    complaints = [_unknown_words(tallies, total), _lone_pv(total, settings, clicks_before)]
    reasons = sorted((r for r in REMEDIES if total[f"rejected_{r}"]), key=lambda r: -total[f"rejected_{r}"])
    rejected = total["rejected"]
    if complaints[0]:  # Those rows are explained already.
        reasons.remove("unknown_behaviour")
        rejected -= total["rejected_unknown_behaviour"]
    summary = f"{rejected:,} of {total['read']:,} rows were rejected"
    details = "".join(f"\n{_explain(reason, total, tallies)}" for reason in reasons[:4])
    if rejected and rejected / total["read"] > settings.max_rejected_share:
        complaints.append(
            f"{summary}, more than input.max_rejected_share ({settings.max_rejected_share:g}).{details}"
        )
    if any(complaints):
        raise Refusal("\n".join(filter(None, complaints)))
    if rejected:
        log.warning("%s and kept aside.%s", summary, details)
    if formatted := [name for name, tally in tallies.items() if tally.get("formatted_ids")]:
        log.warning(
            "%s has ids that look like formatted numbers, with points between thousands or full-width "
            "digits. They are read as written: 1.234 is not 1234. If that is wrong, export ids as text.",
            formatted[0],
        )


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


def _unknown_words(tallies: Tallies, total: Counter[str]) -> str | None:
    known = [key.removeprefix("known:") for key in total if key.startswith("known:")]
    counts: Counter[str] = Counter()
    spellings, files = dict[str, str](), []
    for name, tally in tallies.items():
        words = {key.removeprefix("word:"): n for key, n in tally.items() if key.startswith("word:")}
        all_listed = sum(words.values()) == tally.get("rejected_unknown_behaviour", 0)
        for word, count in sorted(words.items()):
            if count > FEW or not all_listed or not _is_garbled(word, known):
                counts[spellings.setdefault(fold_word(word), word)] += count
                files.append(name)
    if not counts:
        return None
    lines = [f"{files[0]} has behaviours that are not known. Set each to click, fav, cart, buy or ignore:"]
    for word, count in counts.most_common(20):
        shown = word if word.isprintable() else ascii(word)
        lines.append(f"  --set {shlex.quote(f'input.behaviours.{shown}=...')}  ({count:,} rows)")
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
