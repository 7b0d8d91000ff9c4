"""A real API server for tests, and the contract that every store must meet."""

import datetime as dt
import itertools
import json
import os
import random
import re
import socket
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from shops import DAY, clicks, noon, random_rows

from alsobought import Recommender
from alsobought.backends.local.runner import LocalRunner
from alsobought.core.errors import Refusal
from alsobought.generations.archive import Archive
from alsobought.pipeline.intake import plan
from alsobought.pipeline.publishing import seal
from alsobought.pipeline.run import Run
from alsobought.pipeline.steps import STEPS
from alsobought.publishing.switching import rollback
from alsobought.stores.hive_session import session
from alsobought.stores.reading import Unavailable

ODD_IDS = [
    "a/b",
    "/lead/",
    "two words",
    "中文",
    "100%",
    "what?#",
    "a+b",
    "it's",
    "007",
    "x/recommend",
    "${env:A}",
]
WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
PORTS = itertools.cycle(random.Random().sample(range(61_000 + WORKER % 8, 65_000, 8), 500))
"""Linux gives none of these to a program that asks for any port, and each of pytest's workers has its own."""


def free_port():
    """Return a port that stays free while a server takes its time to start."""
    for port in itertools.islice(PORTS, 500):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("No port is free.")


@contextmanager
def serving(shop, *options):
    """`alsobought serve` as a process, and a client of it."""
    port = free_port()
    server = subprocess.Popen(shop.command("serve", "--port", port, "--set=api.workers=1", *options))
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    client.get("/health/live")
                    break
                time.sleep(0.1)
            yield client
    finally:
        server.terminate()
        assert server.wait(30) == 0


def eventually(condition, seconds=60):
    """Wait for something that happens in the background. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.05)
    return result


def ids(answer, source=None):
    return [item["item_id"] for item in answer["items"] if source in (None, item["source"])]


def pairs(answer):
    return [
        (item["item_id"], pytest.approx(item["score"])) for item in answer["items"] if item["source"] == "cf"
    ]


def hive_rows(settings, query):
    with session(settings) as warehouse:
        warehouse.cursor.execute(f"USE {settings.hive.database}")
        warehouse.cursor.execute(query)
        return warehouse.cursor.fetchall()


def phoenix_list(settings, item):
    """An item's live (neighbour, score) pairs, by the very query that the manual gives."""
    import phoenixdb

    manual = (Path(__file__).parents[1] / "docs/hive-hbase.md").read_text()
    query = re.search(r'SELECT "items".*?(?=;)', manual, re.DOTALL)[0].replace("'85123A'", "?")
    with (
        phoenixdb.connect(settings.phoenix.url, autocommit=True) as connection,
        connection.cursor() as cursor,
    ):
        cursor.execute(query.replace('FROM "', f'FROM "{settings.hbase.prefix}'), [item])
        [(items, scores)] = cursor.fetchall()
    return list(zip(json.loads(items), json.loads(scores), strict=True))


class Publisher:
    """Builds and publishes generations. On any back end the stages run in threads, to spare a minute of jobs."""

    def __init__(self, shop):
        self.shop, self.settings, self.store = shop, shop.settings(), Archive(shop.home)
        self.runs = []

    def build(self, rows, day=0, *overrides, add_tables=lambda folder: None):
        """A run that is sealed but not published. `day` counts from DAY, and only that day's log counts."""
        day = DAY + dt.timedelta(day)
        log = self.shop.log(clicks(rows, day) if isinstance(rows, str) else rows, f"{day}.csv")
        settings = self.shop.settings("model.window_days=1", *overrides)
        run = Run.start(settings, logs=[str(log)], day=day, force=True, detached=True)
        run.runner = LocalRunner(settings.resources, run.storage)
        for step in STEPS[: STEPS.index(seal)]:
            if step.applies(settings):
                run.do(step)
        add_tables(run.tables)
        run.do(seal)
        self.runs.append(run)
        return run

    def do(self, run, *names):
        for step in STEPS[STEPS.index(seal) + 1 :]:
            if step.applies(run.settings) and (step.name in names or not names):
                run.do(step)
        return run.result(plan).generation

    def publish(self, rows, day=0, *overrides):
        run = self.build(rows, day, *overrides)
        generation = self.do(run)
        run.discard()
        return generation


class StoreContract:
    """Subclasses give the fixture `publisher`."""

    def test_lists_are_those_of_the_tables(self, publisher):
        reader = Recommender(publisher.settings)
        with pytest.raises(Unavailable, match="no generation"):
            reader.popular()
        odd = [(id, item, "click", noon()) for id in ODD_IDS for item in (id, "i0", "i1")]
        publisher.publish(random_rows(1) + odd + clicks("alone:unique"))
        shop = publisher.shop
        for item, listed in shop.lists("neighbours").items():
            assert pairs(reader.similar(item, 100)) == listed
        for user, listed in shop.lists("recommendations").items():
            answer = reader.recommend(user, explain=True)
            assert pairs(answer) == listed
            assert reader.cart(reader.history(user)[::-1], explain=True) == answer
        assert [(i["item_id"], i["score"]) for i in reader.popular(1000)["items"]] == shop.table(
            "popularity"
        ).rows()
        assert ids(reader.recommend("alone", 1000)) == [
            id for id in ids(reader.popular(1000)) if id != "unique"
        ]
        for unknown in ("", "i", "i\0i", "x" * 1_000):
            assert reader.similar(unknown) == reader.recommend(unknown) == reader.cart([])

    def test_an_older_day_never_replaces_a_newer_one(self, publisher, caplog):
        overlapping = publisher.build("u1:A,B", 1)
        publisher.do(overlapping, "parquet", "hive", "hbase")
        newest = publisher.publish("u1:A,C", 2)
        publisher.do(overlapping, "publish")
        backfilled = publisher.publish("u1:A,D", 0)
        reader = Recommender(publisher.settings)
        assert (reader.generation, ids(reader.similar("A"))) == (newest, ["C"])
        assert f"{backfilled} does not go live" in caplog.text
        with pytest.raises(Refusal, match="no earlier generation"):
            rollback(publisher.settings)
        rollback(publisher.settings, backfilled)
        assert ids(reader.similar("A")) == ["D"]

    def test_a_rollback_survives_a_retry_but_not_a_new_run(self, publisher):
        good, bad = publisher.publish("u1:A,B", 1), publisher.build("u1:A,C", 2)
        publisher.do(bad)
        reader = Recommender(publisher.settings)
        assert ids(Recommender(publisher.settings, generation=good).similar("A")) == ["B"]
        assert rollback(publisher.settings).id == good
        publisher.do(bad)
        assert reader.generation == good
        mended = publisher.publish("u1:A,D", 2)
        assert reader.generation == mended
        assert rollback(publisher.settings).id == good

    def test_expiry_starts_at_replacement_and_spares_the_live_one(self, publisher):
        first = publisher.publish("u1:A,B", 0)
        second = publisher.publish("u1:A,C", 1)
        register = publisher.store.register()
        register.retired[first].since -= dt.timedelta(hours=25)
        publisher.store.save(register)
        third = publisher.publish("u1:A,D", 2)
        assert publisher.store.ids() == [second, third]
        with pytest.raises(Refusal, match="no generation"):
            Recommender(publisher.settings, generation=first).popular()
        assert ids(Recommender(publisher.settings, generation=second).similar("A")) == ["C"]
        publisher.publish("u1:A,E", 0, "retention.generation_hours=0")
        assert publisher.store.ids() == [third]
        assert ids(Recommender(publisher.settings).similar("A")) == ["D"]

    def test_a_polling_client_sees_no_error_and_no_mixture(self, publisher):
        first = publisher.publish("u1:A,B; u2:A; u3:P", 0)
        run = publisher.build("u1:A,C; u2:A; u3:Q", 1)
        expected = {first: ["B", "P"], run.result(plan).generation: ["C", "Q"]}
        answers, stop = [], threading.Event()
        with serving(publisher.shop) as client:

            def poll():
                while not stop.wait(0.005):
                    answers.append(client.get("/api/recommend/A"))
                    answers.append(client.get("/api/users/u2/recommend?explain=true"))
                    answers.append(client.post("/api/recommend", json={"items": ["A"]}))

            poller = threading.Thread(target=poll)
            poller.start()
            try:
                publisher.do(run)
                assert client.get("/health").json()["generation"] == run.result(plan).generation
                time.sleep(0.1)
                assert publisher.shop.cli("rollback").stdout.startswith(f"Generation {first} ")
                assert client.get("/health").json()["generation"] == first
                assert poller.is_alive()
            finally:
                stop.set()
                poller.join()
        assert {answer.status_code for answer in answers} == {200}
        assert {answer.json()["generation"] for answer in answers} == expected.keys()
        assert all(ids(answer.json()) == expected[answer.json()["generation"]] for answer in answers)
