"""All events of some of the users: few enough to build many models from, in this process."""

import polars as pl

from alsobought.backends import Job, Outcome
from alsobought.ingest.ledger import Part
from alsobought.pipeline.plan import volume
from alsobought.pipeline.run import Run
from alsobought.pipeline.stages import run_light
from alsobought_mr.records import blocks

FEWEST_EVENTS, MOST_EVENTS = 500_000, 4_000_000
USUAL_SHARE = 1 / 16


def user_share(parts: list[Part]) -> float:
    events = volume(parts)
    return min(1, max(FEWEST_EVENTS, min(events * USUAL_SHARE, MOST_EVENTS)) / events)


def draw(run: Run, parts: list[Part], name: str) -> tuple[pl.DataFrame, Outcome]:
    found: list[pl.DataFrame] = []
    job = Job(
        *(name, "sample", [part.entry(run.storage) for part in parts], run.scratch(name), run.work),
        params={"user_share": user_share(parts)},
        sink=lambda record: found.append(blocks.frame(record[1])),
    )
    outcome = run_light(run, job)
    return pl.concat(found), outcome


def sample(run: Run) -> Outcome:
    events, outcome = draw(run, run.state.window, "sample")
    events.write_ipc(run.work / "sample.arrow")
    return outcome


def sampled(run: Run) -> pl.DataFrame:
    return pl.read_ipc(run.work / "sample.arrow")
