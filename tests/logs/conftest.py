"""Logs go through the driver's chunks and the clean mapper, with no runner between them."""

import json
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from alsobought.core.errors import RefusedLogs
from alsobought.ingest import judgement
from alsobought.settings.input import Input
from alsobought_mr import clean, logs
from alsobought_mr.events import COUNTED, KINDS, NAMES
from alsobought_mr.records import blocks
from alsobought_mr.records.streaming import Task


@dataclass
class Taken:
    events: list[tuple[str, str, str, str]] = field(default_factory=list)
    """User, item, behaviour and time in UTC, sorted."""
    orders: dict[tuple[str, str], str | None] = field(default_factory=dict)
    """The order id of each user's item, if the blocks have that column."""
    rows: list[dict] = field(default_factory=list)
    """All that is stored, of every kind, with behaviours as words."""
    rejected: list[dict] = field(default_factory=list)
    days: Counter = field(default_factory=Counter)
    counters: Counter = field(default_factory=Counter)

    @property
    def reasons(self):
        return [row["reason"] for row in self.rejected]


def _event(user, item, behaviour, time, **_):
    when = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=time)
    return user, item, NAMES[behaviour], str(when.replace(tzinfo=None))


@pytest.fixture(scope="session")
def take(tmp_path_factory):
    """Take in files, each given as a path, text or bytes. Keywords are settings of `input`."""
    scratch = tmp_path_factory.mktemp("logs") / "log"

    def take(*contents, name="log.csv", judge=True, clicks_before=False, **options):
        settings, taken, tallies = Input(**options), Taken(), {}
        task = Task(json.loads(json.dumps(logs.clean_params(settings))), counters=taken.counters)
        for number, content in enumerate(contents):
            if not isinstance(content, Path):
                scratch.write_bytes(content.encode() if isinstance(content, str) else content)
            path = content if isinstance(content, Path) else scratch
            tally = tallies[f"{number}/{name}" if number else name] = Counter()
            for key, value in clean.mapper(task, logs.chunks(path, name, "5eed", settings)):
                kind, _, *day = key.decode().split("/")
                if kind == "tally":
                    tally.update(json.loads(value))
                elif kind == "rejected":
                    taken.rejected += blocks.frame(value).to_dicts()
                elif kind in KINDS:
                    rows = blocks.frame(value).to_dicts()
                    taken.rows += [row | {"behaviour": NAMES[row["behaviour"]]} for row in rows]
                    if kind in COUNTED:
                        taken.events += [_event(**row) for row in rows]
                        taken.orders |= {
                            (row["user"], row["item"]): row["order"] for row in rows if "order" in row
                        }
                        taken.days[day[0]] += len(rows)
        total = sum(tallies.values(), Counter())
        assert total["read"] == sum(total[name] for name in clean.COUNTERS[1:]) == taken.counters["read"]
        assert (total["kept"] - total["repeated"], total["rejected"]) == (
            sum(row["behaviour"] != "sign-in" for row in taken.rows),
            len(taken.rejected),
        )
        assert sum(count for key, count in total.items() if key.startswith(KINDS) and ":" in key) == len(
            taken.rows
        )
        if judge and (reasons := judgement.judge(tallies, settings, clicks_before)):
            raise RefusedLogs(reasons)
        taken.events.sort()
        return taken

    return take
