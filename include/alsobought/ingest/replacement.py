"""Replace a log's earlier versions: when a partition is written again, or on request. Nothing else removes an event."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath

from alsobought.ingest.deliveries import FROM_API, Log, Part, parts_by_delivery, volume
from alsobought.ingest.filing import Filing
from alsobought.ingest.finding import find
from alsobought.ingest.partitions import Partition, keys_of, plain_name
from alsobought.settings import Settings
from alsobought_mr.events import SIGN_INS

log = logging.getLogger(__name__)

MOST_DAYS = 2
"""A log with more days than these is an export that is named by its date, and no partition."""


class Replacement:
    """This works on a filing whose new files have been added."""

    def __init__(self, settings: Settings, filing: Filing) -> None:
        self.settings, self.filing, self.versions = settings, filing, filing.ledger.versions()
        self.given = {each.name: each for each in filing.logs}
        self.given_ids = {each.delivery for each in filing.logs}
        self.logs = filing.known_logs | self.given
        self.parts_of = parts_by_delivery(filing.holdings)
        self.names: dict[str, set[str]] = defaultdict(set)
        """The names of all logs that ever came, by the keys of the partitions that they could be in."""
        for name in {*self.versions, *self.given}:
            for key in keys_of(name):
                self.names[key].add(name)
        self.replaced = 0
        """How many events no longer count."""

    def of_partitions(self, partitions: Mapping[str, Partition], *, refused: Collection[str]) -> None:
        """`partitions` is by the logs' names. One that has a `refused` log is not whole, and replaces nothing yet."""
        broken = {key for name in refused for key in keys_of(name)}
        rewritten = {
            partitions[name]
            for name, each in self.given.items()
            if name in partitions and (name not in self.filing.known_logs or self.filing.overwritten(each))
        }
        for partition in sorted(rewritten, key=lambda each: each.key):
            if partition.key in broken or not self._earlier(
                self.names[partition.key], current=self.given_ids
            ):
                continue
            current = self._present(self.names[partition.key])
            earlier = self._earlier(self.names[partition.key], current=current)
            for version in [earlier] if partition.is_folder else [[id] for id in earlier]:
                if self._replaces(partition, old=version, new=current):
                    for id in version:
                        self._replace(id, self.parts_of[id], by=partition.key, current=current)

    def on_request(self) -> None:
        """Let each given log replace its earlier versions on the days from its first to its last."""
        for each in self.given.values():
            if not (days := {part.day for part in self.parts_of[each.delivery]}):
                continue
            first, last = min(days), max(days)
            names = self.names[plain_name(each.name)] | self._former_names(each)
            for id in self._earlier(names, current=self.given_ids):
                covered = {part for part in self.parts_of[id] if first <= part.day <= last}
                self._replace(id, covered, by=each.name, current={each.delivery})

    def absent(self) -> int:
        """Count the events that overwritten logs no longer have, and that stay."""
        lacking = {
            part
            for each in self.given.values()
            if (earlier := self.filing.overwritten(each))
            for part in self.parts_of[earlier] - self.parts_of[each.delivery]
        }
        return volume(lacking)

    def _present(self, names: Iterable[str]) -> set[str]:
        """Return the deliveries that are under these names now."""
        return {self.logs[name].delivery for name in names if name in self.logs and not self._is_gone(name)}

    def _is_gone(self, name: str) -> bool:
        return name not in self.given and not name.startswith(FROM_API) and not find(self.settings, name)

    def _earlier(self, names: Iterable[str], *, current: set[str]) -> list[str]:
        ids = {id for name in names for id in self.versions.get(name, ())}
        return sorted(id for id in ids - current if self.parts_of[id])

    def _former_names(self, moved: Log) -> set[str]:
        """Return where a log may have lain before: a place that is empty now, and had its events or its file name."""
        sharers = {id for part in self._rows([moved.delivery]) for id in self.filing.holdings[part].current}
        file = PurePosixPath(plain_name(moved.name)).name if moved.name not in self.versions else None
        return {
            name
            for name, ids in self.versions.items()
            if (ids & sharers or PurePosixPath(plain_name(name)).name == file) and self._is_gone(name)
        }

    def _rows(self, ids: Iterable[str]) -> set[Part]:
        return {part for id in ids for part in self.parts_of[id] if part.kind != SIGN_INS}

    def _replaces(self, partition: Partition, *, old: Collection[str], new: Collection[str]) -> bool:
        """A new version only adds if it carries on from the old one, or is a cut copy of it."""
        before, after, pieces = self._rows(old), self._rows(new), self.filing.pieces
        if before and after and all(part.day == partition.day and part in pieces for part in before | after):
            end = max(pieces[part].latest for part in before)
            # A busy log is emptied within a second, so both versions may have rows of that second.
            if (
                min(pieces[part].earliest for part in after)
                >= end
                < max(pieces[part].latest for part in after)
            ):
                return False
        if partition.is_folder:  # Its marker says that it is whole.
            return True
        if not after or any(len({part.day for part in parts}) > MOST_DAYS for parts in (before, after)):
            return False
        return not any(self._is_cut(old=id, new=other) for id in old for other in new)

    def _is_cut(self, *, old: str, new: str) -> bool:
        """Tell whether a text begins like the old one and stops short of its end, perhaps within a row."""
        before, after = self._rows([old]), self._rows([new])
        old_ends, new_ends = (self.filing.deliveries[id].ends for id in (old, new))
        shared = {
            end
            for part in before & after & self.filing.pieces.keys()
            for end in self.filing.pieces[part].ends
        }
        if not (old_ends and new_ends) or old_ends[0] != new_ends[0] or old_ends[-1] in shared:
            return False
        has_cut_row = new_ends[-1] not in shared and volume(before - after) > 1
        return volume(after - before) <= has_cut_row

    def _replace(self, id: str, parts: set[Part], *, by: str, current: Collection[str]) -> None:
        if parts.difference(*(self.parts_of[each] for each in current)):
            self.replaced += (gone := self.filing.replace(id, parts))
            self.parts_of[id] = self.parts_of[id] - parts
            log.info(
                "%s replaces an earlier version. Events that went: %d. `alsobought logs --restore %s` undoes this.",
                by,
                gone,
                self.filing.deliveries[id].content,
            )
