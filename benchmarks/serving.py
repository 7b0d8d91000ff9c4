"""Time the API with wrk, and the loading and expiry of HBase.

wrk keeps 16 connections busy with uniformly random ids among 60,000 items, on the server's own cores.
`build` makes the model in a home; `hbase` and `morning` start an HBase of their own, and stop it.
"""

import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import typer
from generate import generate

from alsobought.cluster import LocalCluster
from alsobought.cluster.preflight import free_offset
from alsobought.generations.archive import Archive
from alsobought.pipeline.steps import run_all
from alsobought.settings import load

ITEMS, USERS = 60_000, 100_000
SECONDS = 10
REQUESTS = {
    "similar": f'"GET", "/api/recommend/I" .. math.random(0, {ITEMS - 1})',
    "user": f'"GET", "/api/users/U" .. math.random(0, {USERS - 1}) .. "/recommend"',
    "cart of 3": '"POST", "/api/recommend", {}, string.format(\'{"items":["I%d","I%d","I%d"]}\', '
    + ", ".join([f"math.random(0, {ITEMS - 1})"] * 3)
    + ")",
}

FILTERED = {"filtered": REQUESTS["similar"] + ' .. "?filter=price%3C25"'}

app = typer.Typer(help=__doc__)


@app.command()
def build(home: Path, preset: str = "classic") -> None:
    generate(home / "logs", events=3_000_000, users=USERS, items=ITEMS)
    settings = load(home, overrides=[f"model.preset={preset}", "model.min_similarity=0"])
    stages = run_all(settings, [str(home / "logs")])["stages"]
    print(next(stage["counters"] for stage in stages if stage["name"] == "similarity"))


@app.command()
def embedded(home: Path) -> None:
    with server(home) as url:
        for kind in REQUESTS:
            wrk(home, url, "embedded", kind)


@app.command()
def catalogue(home: Path, rows: int = 2_000_000) -> None:
    """Look items up through a large catalogue, with a filter that a quarter of its rows meet."""
    number = pl.int_range(rows)
    pl.select(
        sku=pl.format("I{}", number),
        name=pl.format("A product with a name of the usual length, number {}", number),
        category=pl.format("Department {} > Shelf {}", number.hash(1) % 20, number.hash(2) % 100),
        brand=pl.format("Brand {}", number.hash(3) % 5_000),
        price=number.hash(4) % 10_000 / 100,
        stock=number.hash(5) % 20,
    ).write_csv(home / "catalogue.csv")
    for kind, settings in (("similar", []), ("filtered", ["catalogue.path=catalogue.csv"])):
        with server(home, *settings) as url:
            for label in ("first", "second"):
                wrk(home, url, f"embedded, {label} round", kind)
            private = (
                each.memory_full_info().uss >> 20 for each in psutil.Process().children(recursive=True)
            )
            print("private MB of each process:", *private)


@app.command()
def hbase(home: Path) -> None:
    from alsobought.stores.hbase.target import HBase

    settings = load(home, overrides=["backend=hadoop", f"cluster.port_offset={free_offset()}"])
    cluster, generation = LocalCluster(settings), Archive(home).live()
    assert generation, "run `build` first"
    try:
        cluster.up(["hbase"])
        store = HBase(settings)
        store.create_tables(generation)
        began = time.monotonic()
        counts = store.load(generation)
        print(f"load: {counts}, {sum(counts.values()) / (time.monotonic() - began):,.0f} lists/s")
        store.switch(generation, days=())

        cluster.down()
        cluster.up(["hbase"])
        with server(home, "backend=hadoop", "hbase.cached_lists=0") as url:
            wrk(home, url, "HBase just restarted, cache off", "similar")
            for kind in REQUESTS:
                wrk(home, url, "HBase, cache off", kind)
        with server(home, "backend=hadoop") as url:
            wrk(home, url, "HBase, cache empty at first", "similar")
            for _ in range(3):
                wrk(home, url, "HBase, cache filling", "similar")

        began = time.monotonic()
        removed = store.remove([generation.id])["hbase_rows_removed"]
        print(f"expiry: {removed / (time.monotonic() - began):,.0f} lists/s")
    finally:
        cluster.down()


@app.command()
def morning(home: Path) -> None:
    """Load a new cluster's HBase as a run does, and time the first 20 s of look-ups after the switch."""
    from alsobought.stores.hbase.target import HBase

    generation = Archive(home).live()
    assert generation, "run `build` first"
    with tempfile.TemporaryDirectory() as scratch:
        site = ["backend=hadoop", f"cluster.home={scratch}", f"cluster.port_offset={free_offset()}"]
        settings = load(home, overrides=site)
        cluster = LocalCluster(settings)
        try:
            cluster.up()
            store = HBase(settings)
            for step in (store.stage, store.verify, lambda loaded: store.switch(loaded, days=())):
                step(generation)
            with server(home, *site) as url:
                wrk(home, url, "HBase just loaded", "similar", seconds=20)
        finally:
            cluster.down()


@contextmanager
def server(home: Path, *settings: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [word for setting in (*settings, f"api.port={port}") for word in ("--set", setting)]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([sys.executable, "-m", "alsobought", "serve", "--home", home, *options]) as process:
        try:
            while process.poll() is None:
                with suppress(httpx.HTTPError):
                    httpx.get(f"{url}/health", trust_env=False).raise_for_status()
                    break
                time.sleep(0.2)
            time.sleep(2)  # for the further workers to start
            yield url
        finally:
            process.terminate()


def wrk(home: Path, url: str, label: str, kind: str, seconds: int = SECONDS) -> None:
    script = home / "requests.lua"
    script.write_text(
        f"math.randomseed(os.time())\nfunction request() return wrk.format({(REQUESTS | FILTERED)[kind]}) end"
    )
    command = ["wrk", "-t1", "-c16", f"-d{seconds}s", "--latency", "-s", str(script), url]
    said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    figures = re.findall(r"(?m)^\s*((?:50%|99%|Requests/sec|Non-2xx|Socket errors).*)$", said)
    print(f"{label}, {kind}: " + "; ".join(" ".join(figure.split()) for figure in figures), flush=True)


if __name__ == "__main__":
    app()
