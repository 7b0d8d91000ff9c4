"""The step that prepares the catalogue, and the side table of each variant's product."""

import logging
import shutil
from collections import Counter
from pathlib import Path

from alsobought.catalogue.preparing import KNOWN_IDS, PreparedCatalogue
from alsobought.catalogue.products import Catalogue
from alsobought.core.errors import Problem
from alsobought.generations.manifest import StepReport
from alsobought.ingest.deliveries import Holders
from alsobought.ingest.separation import Piece
from alsobought.ingest.swapped import sample_of
from alsobought.pipeline.intake import GROUP, Plan, plan
from alsobought.pipeline.run import Run, step
from alsobought_mr.model import variants
from alsobought_mr.records.tables import Translation

log = logging.getLogger(__name__)

SAMPLED_PARTS = 5


class Products(StepReport):
    file: Path | None = None
    """The run's own copy of the prepared catalogue, if that could be read."""
    side: tuple[Path, ...] = ()
    """The side table for the stage that reads events, if variants are pooled."""


def opened(products: Products | None) -> Catalogue | None:
    return Catalogue(products.file) if products and products.file else None


def products_in(run: Run) -> Translation | None:
    return Translation.if_there(run.work / variants.TABLE)


@step(group=GROUP, inputs={"plan": plan}, applies=lambda settings: bool(settings.catalogue.path))
def catalogue(run: Run, plan: Plan) -> Products:
    """Prepares the catalogue, and finds its column of the ids that the logs use."""
    largest = sorted(plan.window, key=lambda part: (part.events, part.day))[-SAMPLED_PARTS:]
    known = Counter(id for part in largest for id in sample_of(Piece(part, Holders()), run.storage).items)
    most_used = sorted(known, key=lambda id: (-known[id], id))[:KNOWN_IDS]
    prepared = PreparedCatalogue(run.settings)
    try:
        found = prepared.refresh(most_used)
    except Problem as problem:
        if not (last_good := prepared.last_good()):
            log.warning("%s New and rare items get no lists from it tonight.", problem)
            return Products()
        log.warning("%s The catalogue as last read stays in use.", problem)
        found = last_good
    log.info("%s", found.summary)
    if not run.settings.catalogue.show_missing and (lacking := found.rows(most_used).count(found.missing)):
        log.info(
            "It lacks %d of the logs' %d most used items, so those are hidden too.", lacking, len(most_used)
        )
    shutil.copy(found.file, file := run.work / "catalogue.arrow")
    shutil.rmtree(folder := run.work / variants.TABLE, ignore_errors=True)
    pairs = found.parents().drop_nulls()
    if run.settings.model.preset == "auto":
        Translation.write(folder, keys=pairs["id"], values=pairs["parent"])
    return Products(
        file=file, side=(folder,) * folder.exists(), counters={"items": found.missing, "variants": len(pairs)}
    )
