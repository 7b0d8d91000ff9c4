"""Judge the clean stage's output, set the bad logs aside, and file the events of the others."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from alsobought.backends.jobs import Jobs
from alsobought.core.errors import RefusedLogs
from alsobought.core.home import Lock
from alsobought.ingest import erasure, summary, swapped
from alsobought.ingest.deliveries import Delivery
from alsobought.ingest.filing import Filing
from alsobought.ingest.judgement import judge
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.output import CleanOutput
from alsobought.ingest.rejected import rejected_file
from alsobought.ingest.replacement import Replacement
from alsobought.ingest.separation import Piece
from alsobought.ingest.upload import Admission, Upload, refused_version
from alsobought.settings import Settings
from alsobought_mr.clean import COUNTERS
from alsobought_mr.events import COUNTED, UNDOING

log = logging.getLogger(__name__)

QUOTED = re.compile(r"""(?<!\w)['"].*['"]""")
SAMPLED_DAYS = 3


@dataclass
class Intake:
    """What became of the logs that a run was given."""

    deliveries: list[str]
    rows: dict[str, int]
    """How many of their rows were read, kept, ignored, anonymous and rejected."""
    changes: dict[str, int]
    """How many events were `repeated` or `replaced`, and how many stay though they are `absent` from a new version."""
    amends: bool
    """Whether they took back anything that earlier logs had said."""
    is_reread: bool
    """Whether one of them had been read with other settings, so that as many events may be different ones."""
    has_rows: bool
    """Whether any row was kept, or at least told of a sign-in."""


def store(
    settings: Settings,
    upload: Upload,
    output: CleanOutput,
    ledger: Ledger,
    *,
    jobs: Jobs,
    force: bool,
) -> Intake:
    """File the good logs, even beside bad ones, since they may be overwritten before the next run."""
    with ledger.home.locked(Lock.EVENTS):
        refused = upload.refused | _judge(settings, upload, output, ledger, force=force)
        accepted = [each for each in upload.logs if each.name not in refused]
        # Another run may have stored some meanwhile, and may be building from their files.
        ids = {each.delivery for each in accepted} - Admission(ledger, replace=upload.replace).settled()
        readings = {id: each for id, each in output.readings.items() if id in ids}
        pieces = [piece for id in readings for piece in output.pieces(id)]
        summary.tell(sum((each.tally for each in readings.values()), Counter[str]()), pieces, ledger.storage)
        filing = Filing(ledger, accepted, arrivals=list(map(output.delivery, readings)))
        filing.add(pieces, scratch=output.folder, timezone=settings.input.timezone, jobs=jobs)
        replacement = Replacement(settings, filing)
        replacement.of_partitions(upload.partitions, refused=refused)
        if upload.replace:
            replacement.on_request()
        if met := [guest for each in readings.values() for guest in each.met]:
            output.forgotten.add(met)
        filing.commit()
        _set_aside(settings, upload, refused, ledger)
        erasure.finish(ledger)
    shutil.rmtree(output.folder)
    if refused:
        raise RefusedLogs(refused)

    deliveries = ledger.deliveries()
    given = {each.delivery: deliveries[each.delivery] for each in accepted if each.delivery in deliveries}
    for each in given.values():
        if each.state != "stored":
            log.info("%s is left out, because it was %s.", output.names[each.id], each.state)
    stored = sorted(id for id, each in given.items() if each.state == "stored")
    rows = rows_of(given[id] for id in stored)
    repeated = filing.repeated + sum(each.tally.get("repeated", 0) for each in filing.new.values())
    return Intake(
        deliveries=stored,
        rows=rows,
        changes={"repeated": repeated, "replaced": replacement.replaced, "absent": replacement.absent()},
        amends=upload.replace
        or replacement.replaced > 0
        or any(each.part.kind == UNDOING for each in pieces),
        is_reread=bool(filing.reread - filing.new.keys()),
        has_rows=rows["kept"] > 0 or any(given[id].tally.get("sign_ins") for id in stored),
    )


def rows_of(deliveries: Iterable[Delivery]) -> dict[str, int]:
    """Add up how many of their rows were read, kept, ignored, anonymous and rejected for each reason."""
    rows = Counter(dict.fromkeys(COUNTERS, 0))
    for each in deliveries:
        rows.update({key: n for key, n in each.tally.items() if key in rows or key.startswith("rejected_")})
    return dict(rows)


def _judge(
    settings: Settings, upload: Upload, output: CleanOutput, ledger: Ledger, *, force: bool
) -> dict[str, str]:
    """Keep the rejected rows, and return the reason for each log that must be set aside."""
    tallies = {output.names[id]: each.tally for id, each in output.readings.items()}
    reasons = judge(tallies, settings.input, clicks_before=ledger.has_clicks())
    samples = {
        output.names[id]: each.samples
        for id, each in output.readings.items()
        if output.names[id] not in reasons
    }
    if any(samples.values()) and not force:
        reasons |= swapped.reasons(samples, stored=_stored_samples(ledger, rewritten=samples))
    for file in output.folder.glob("*.jsonl"):
        kept, name = rejected_file(settings.home, file.stem), output.names[file.stem]
        kept.parent.mkdir(exist_ok=True)
        file.replace(kept)
        if name in reasons:
            reasons[name] += f"\nThe rejected rows are in {kept}"
    # Copies of a bad log are bad too.
    return {
        each.name: reasons[first] for each in upload.logs if (first := output.names[each.delivery]) in reasons
    }


def _stored_samples(ledger: Ledger, *, rewritten: Collection[str]) -> list[swapped.Sample]:
    """Sample the newest stored days. A log's earlier versions are left out, as the new one may mend them."""
    versions = ledger.versions()
    earlier = {id for name in rewritten for id in versions.get(name, ())}
    holdings = {
        part: each
        for part, each in ledger.holdings().items()
        if part.kind in COUNTED and each.current - earlier
    }
    largest = {part.day: part for part in sorted(holdings, key=lambda part: part.events)}
    parts = [largest[day] for day in sorted(largest)[-SAMPLED_DAYS:]]
    ledger.verify(parts)
    return [swapped.sample_of(Piece(part, holdings[part]), ledger.storage) for part in parts]


def _set_aside(settings: Settings, upload: Upload, reasons: dict[str, str], ledger: Ledger) -> None:
    """The ledger outlives `forget`, so it keeps a reason's first line without the cells that this quotes."""
    ledger.refuse(
        {
            each.name: (
                refused_version(settings, each.stamp),
                QUOTED.sub("...", reasons[each.name].partition("\n")[0]),
            )
            for each in upload.logs
            if each.name in reasons
        }
    )
