"""The API's Prometheus metrics, summed over its processes. Their labels never hold an id from a request."""

import asyncio
import collections
import datetime as dt
import os
from functools import cache
from operator import itemgetter
from types import SimpleNamespace

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from alsobought.generations.register import day_of
from alsobought.serving.answers import Answer

BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
COUNT_SECONDS = 0.02


class Metrics:
    def __init__(self) -> None:
        own = CollectorRegistry()
        self.counts = MultiProcessCollector(None) if "PROMETHEUS_MULTIPROC_DIR" in os.environ else own
        requests = Counter("alsobought_requests", "Requests.", ["route", "status"], registry=own)
        seconds = Histogram(
            "alsobought_request_seconds", "Time to answer.", ["route"], buckets=BUCKETS, registry=own
        )
        items = Counter("alsobought_items", "Items in answers.", ["source"], registry=own)
        self.dropped = Counter("alsobought_dropped_lists", "Lists that could not be recorded.", registry=own)
        self._requests, self._seconds = cache(requests.labels), cache(seconds.labels)
        self._items = cache(items.labels)
        self._items("cf"), self._items("popular")
        self._handled: list[tuple[str, int, float]] = []
        self._sources: list[str] = []

    def handled(self, route: str, status: int, seconds: float) -> None:
        """The shared counters are slow, so the requests of a short while are counted together."""
        if not self._handled:
            asyncio.get_running_loop().call_later(COUNT_SECONDS, self._count)
        self._handled.append((route, status, seconds))

    def answered(self, answer: Answer) -> None:
        self._sources += map(itemgetter("source"), answer["items"])

    def _count(self) -> None:
        handled, sources, self._handled, self._sources = self._handled, self._sources, [], []
        for labels, count in collections.Counter(map(itemgetter(0, 1), handled)).items():
            self._requests(*labels).inc(count)
        for source, count in collections.Counter(sources).items():
            self._items(source).inc(count)
        for route, _, seconds in handled:
            self._seconds(route).observe(seconds)

    def page(self, generation: str | None, stale: bool) -> bytes:
        self._count()
        day = GaugeMetricFamily(
            "alsobought_generation_day_seconds", "The live model's day, as Unix time.", labels=["generation"]
        )
        if generation:
            day.add_metric(
                [generation], dt.datetime.combine(day_of(generation), dt.time(), dt.UTC).timestamp()
            )
        families = [
            *self.counts.collect(),
            day,
            GaugeMetricFamily("alsobought_store_up", "Whether a generation can be read.", bool(generation)),
            GaugeMetricFamily("alsobought_catalogue_stale", "Whether its last change was unusable.", stale),
        ]
        return generate_latest(SimpleNamespace(collect=lambda: families))
