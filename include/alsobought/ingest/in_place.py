"""Have tasks clean large logs where they lie in the storage. Each log is one errand, and its events stay there."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from alsobought.backends import Storage, download
from alsobought.backends.errands import Errand, Errands
from alsobought.core.errors import Refusal
from alsobought.ingest import logs
from alsobought.ingest.deliveries import Log
from alsobought.ingest.forgotten import Forgotten
from alsobought.ingest.ledger import Ledger
from alsobought.ingest.output import CleanOutput, Reading
from alsobought.ingest.upload import Admission, Upload, check_unchanged, delivery_id
from alsobought.settings import Settings
from alsobought.settings.input import Input
from alsobought_mr import clean
from alsobought_mr.records.streaming import Task


@dataclass
class CleanedLog:
    delivery: str = ""
    refusal: str = ""
    reading: Reading = field(default_factory=Reading)


def clean_in_place(
    settings: Settings, upload: Upload, *, ledger: Ledger, errands: Errands, folder: Path
) -> tuple[Upload, CleanOutput]:
    """Return what uploading the logs' chunks and cleaning those would have given. `folder` is a local one."""
    admission, forgotten = Admission(ledger, replace=upload.replace), Forgotten(settings.home)
    clean_log = partial(
        _clean_log,
        settings=settings.input,
        params=logs.clean_params(settings.input),
        forgotten=forgotten,
        settled=admission.settled(),
        told=set(),
    )
    todo = [
        Errand(function=partial(clean_log, name=name), inputs=[entry])
        for name, entry in upload.in_place.items()
    ]
    _check_unchanged(upload, ledger.storage)
    done = dict(zip(upload.in_place, errands.run("clean", todo, returns=CleanedLog), strict=True))
    _check_unchanged(upload, ledger.storage)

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
        pieces = [piece.staged_in(made) for piece in cleaned.reading.pieces]
        output.readings[id] = replace(cleaned.reading, pieces=pieces)
        if cleaned.reading.tally["rejected"]:
            rejected = output.rejected_file(id)
            download(ledger.storage, f"{made}/{rejected.name}", rejected)
    return admitted, output


def _check_unchanged(upload: Upload, storage: Storage) -> None:
    for name, entry in upload.in_place.items():
        check_unchanged(name, entry, storage)


def _clean_log(
    copies: list[Path],
    folder: Path,
    *,
    name: str,
    settings: Input,
    params: dict[str, Any],
    forgotten: Forgotten,
    settled: Collection[str],
    told: set[str],
) -> CleanedLog:
    """This is the errand. It does with one log what the upload step, the clean stage and its sink do with many."""
    [path], id = copies, ""
    try:
        if (id := delivery_id(settings, path, name)) in settled:
            return CleanedLog(delivery=id)
        alone = Upload(logs=[Log(name=name, stamp="", delivery=id)], unread=[id])
        output = CleanOutput(alone, folder=folder, forgotten=forgotten)
        for record in clean.mapper(Task(params), logs.chunks(path, name, id, settings, told=told)):
            output.add(record)
        output.close()
    except Refusal as refusal:
        return CleanedLog(delivery=id, refusal=str(refusal))
    return CleanedLog(delivery=id, reading=output.readings[id])
