"""Split events by time. Every backtest fits its models on a split's past, and asks about its future."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from alsobought.catalogue.products import Catalogue
from alsobought.models.fitting import Fit
from alsobought_mr.model.parameters import Parameters

HELD_OUT_SHARE = 0.1


class Split:
    def __init__(
        self, events: pl.DataFrame, *, cut: int, threads: int, catalogue: Catalogue | None = None
    ) -> None:
        self.cut, self.threads, self.catalogue = cut, threads, catalogue
        self.past = events.filter(pl.col("time") < cut)
        self.future = events.filter(pl.col("time") >= cut).join(self.past, on="item", how="semi")
        """It has only items that the past knows."""
        self.now = int(self.past["time"].to_numpy().max())
        self._fits: dict[tuple[int, float], Fit] = {}

    def fit(self, parameters: Parameters) -> Fit:
        cap, share = key = parameters.max_items_per_user, parameters.sample_share
        if key not in self._fits:
            self._fits[key] = Fit(
                self.past, cap=cap, share=share, threads=self.threads, catalogue=self.catalogue
            )
        return self._fits[key]


def splits(events: pl.DataFrame, *, threads: int, catalogue: Catalogue | None = None) -> Iterator[Split]:
    """Hold out the newest tenth of the events, then the newest tenth of the rest, until all have one time."""
    while len(times := events["time"].to_numpy()) and times.min() < times.max():
        cut = max(np.quantile(times, 1 - HELD_OUT_SHARE, method="lower"), times[times > times.min()].min())
        yield (split := Split(events, cut=int(cut), threads=threads, catalogue=catalogue))
        events = split.past
