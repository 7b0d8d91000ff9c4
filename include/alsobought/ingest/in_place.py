"""Have tasks clean large logs where they lie in the storage. Their events stay there."""

import logging
from dataclasses import replace
from pathlib import Path

from alsobought.backends import Outcome, Storage, download
from alsobought.backends.jobs import Jobs, Order
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.output import CleanOutput
from alsobought.ingest.upload import Admission, Upload, check_unchanged, reading_id
from alsobought.settings import Settings
from alsobought_mr import clean_whole

log = logging.getLogger(__name__)


def clean_in_place(
    settings: Settings, upload: Upload, *, ledger: Ledger, jobs: Jobs, folder: Path
) -> tuple[Upload, CleanOutput, Outcome]:
    """Return what uploading the logs' chunks and cleaning those would have given. `folder` is a local one."""
    admission, forgotten = Admission(ledger, replace=upload.replace), Forgotten(settings.home)
    shared = {
        "input": vars(settings.input.for_readers()),
        "reading": reading_id(settings.input),
        "forgotten": forgotten.hashes.tolist(),
        "settled": sorted(admission.settled()),
    }
    _check_unchanged(upload, ledger.storage)
    results, outcome = jobs.over_files(
        "clean_whole",
        [Order(files=[entry], details={"name": name}) for name, entry in upload.in_place.items()],
        shared=shared,
        returns=clean_whole.CleanedLog,
        clients=clean_whole.CLIENTS,
    )
    _check_unchanged(upload, ledger.storage)
    for level, message in dict.fromkeys(line for cleaned, _ in results for line in cleaned.logged):
        log.log(level, message)
    done = dict(zip(upload.in_place, results, strict=True))

    admitted, new = Upload(partitions=upload.partitions, replace=upload.replace), {}
    for each in upload.logs:
        if each.name in done:
            cleaned, _ = done[each.name]
            id = admission.delivery_of(each.name, cleaned.delivery) if cleaned.delivery else ""
            needs_reading = not id or id not in admission.taken
            if needs_reading and cleaned.refusal:
                id, admitted.refused[each.name] = "", cleaned.refusal
            elif needs_reading:
                admission.taken.add(id)
                admitted.unread.append(id)
                new[id] = done[each.name]
            each = replace(each, delivery=id)
        admitted.logs.append(each)

    output = CleanOutput(admitted, folder=folder, forgotten=forgotten)
    for id, (cleaned, made) in new.items():
        output.readings[id], output.staged[id] = cleaned.reading, made
        if cleaned.reading.tally["rejected"]:
            download(ledger.storage, f"{made}/{id}.jsonl", folder / f"{id}.jsonl")
    return admitted, output, outcome


def _check_unchanged(upload: Upload, storage: Storage) -> None:
    for name, entry in upload.in_place.items():
        check_unchanged(name, entry, storage)
