"""Time the API with wrk, beside a bare uvicorn app that returns a fixed list, and the load of HBase.

wrk keeps 16 connections busy with uniformly random ids among 60,000 items, on the server's own cores.
`build` makes the model in a home; `hbase` starts a cluster of its own, and stops it.
"""

import json
import multiprocessing
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import polars as pl
import psutil
import typer
import uvicorn
from generate import generate

from alsobought.cluster import LocalCluster
from alsobought.cluster.preflight import free_offset
from alsobought.generations.archive import Archive
from alsobought.pipeline.steps import run_all
from alsobought.settings import load

ITEMS, USERS = 60_000, 100_000
SECONDS = 10
COMMAND = [sys.executable, "-m", "alsobought"]
SCRIPT = f"""
math.randomseed(os.time())
function item() return "I" .. math.random(0, {ITEMS - 1}) end
function user() return "U" .. math.random(0, {USERS - 1}) end
function post(path, body, ...)
  return wrk.format("POST", path, {{["Content-Type"] = "application/json"}}, string.format(body, ...))
end
function items() return wrk.format("GET", "/api/recommend/" .. item()) end
function filtered() return wrk.format("GET", "/api/recommend/" .. item() .. "?filter=price%3C25") end
function items_for_a_person() return wrk.format("GET", "/api/recommend/" .. item() .. "?user=" .. user()) end
function users() return wrk.format("GET", "/api/users/" .. user() .. "/recommend") end
function visits() return post("/api/recommend", '{{"items":["%s","%s","%s"]}}', item(), item(), item()) end
function pages()
  local id = item()
  return post("/api/page", [[{{"user":"%s","slots":[{{"item_id":"%s"}},{{"item_id":"%s","placement":"also-viewed"}},
    {{"placement":"for-you"}},{{"placement":"popular"}}]}}]], user(), id, id)
end
function event() return string.format('{{"user":"%s","item_id":"%s","behaviour":"click"}}', user(), item()) end
function events() return post("/api/events", '{{"events":[%s]}}', event()) end
function hundred_events()
  local batch = {{}}
  for at = 1, 100 do batch[at] = event() end
  return post("/api/events", '{{"events":[%s]}}', table.concat(batch, ","))
end
function storefront() return ({{pages, pages, visits, events, events}})[math.random(5)]() end
"""
TARGETS = ("items", "users", "visits")
FIXED = json.dumps({"items": [{"item_id": f"I{n}", "score": 0.12345678, "source": "cf"} for n in range(10)]})

app = typer.Typer(help=__doc__)


async def bare(scope: dict, receive: Callable, send: Callable) -> None:
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(FIXED))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": FIXED.encode()})


@app.command()
def build(home: Path) -> None:
    generate(home / "logs", events=3_000_000, users=USERS, items=ITEMS)
    run_all(load(home), [str(home / "logs")])


@app.command()
def embedded(home: Path) -> None:
    peer = bare_rate()
    with server(home) as url:
        for kind in (*TARGETS, "items_for_a_person", "pages"):
            wrk(url, kind, peer=peer)


@app.command()
def storefront(home: Path) -> None:
    """Mix pages, visits and events, with recording on, while a run makes a new generation live. It uses a copy."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(home, Path(scratch) / "home"))
        with server(copy, "api.record=true") as url:
            for kind in ("items", "events", "hundred_events", "storefront"):
                wrk(url, kind, label="with recording")
            before = Archive(copy).register().live
            with subprocess.Popen([*COMMAND, "run", "--home", copy], stdout=subprocess.DEVNULL) as run:
                while run.poll() is None:
                    wrk(url, "storefront", label="during a run")
            print("The API went from", before, "to", httpx.get(f"{url}/health", trust_env=False).json())
            wrk(url, "storefront", label="after the run")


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
    for kind, settings in (("items", []), ("filtered", ["catalogue.path=catalogue.csv"])):
        with server(home, *settings) as url:
            for label in ("first", "second"):
                wrk(url, kind, label=f"{label} round")
            private = (
                each.memory_full_info().uss >> 20 for each in psutil.Process().children(recursive=True)
            )
            print("private MB of each process:", *private)


@app.command()
def hbase(home: Path) -> None:
    """Load a new cluster's HBase as a run does, and time the first look-ups, an expiry and a second load."""
    from alsobought.stores.hbase.target import HBase

    generation, peer = Archive(home).live(), bare_rate()
    assert generation, "run `build` first"
    with tempfile.TemporaryDirectory() as scratch:
        site = ["backend=hadoop", f"cluster.home={scratch}", f"cluster.port_offset={free_offset()}"]
        settings = load(home, overrides=site)
        cluster = LocalCluster(settings)
        try:
            cluster.up()
            store, began = HBase(settings.read_again()), time.monotonic()
            for step in (store.stage, store.verify, lambda loaded: store.switch(loaded, days=())):
                step(generation)
            print(f"load: {time.monotonic() - began:.1f} s")
            with server(home, *site) as url:
                for kind in (*TARGETS, "pages"):
                    wrk(url, kind, peer=peer)
            for label, step in (
                ("expiry", lambda: store.remove([generation.id])),
                ("load into the existing tables", lambda: store.load(generation)),
            ):
                began = time.monotonic()
                print(f"{label}: {step()} in {time.monotonic() - began:.1f} s")
        finally:
            cluster.down()


def bare_rate() -> float:
    """Like the API, the peer has a worker on each core, each with its own socket."""
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as first, ExitStack() as stack:
        others = (
            socket.create_server(first.getsockname(), reuse_port=True) for _ in range(os.cpu_count() - 1)
        )
        for listener in (first, *map(stack.enter_context, others)):
            config = uvicorn.Config(
                bare, log_level="warning", lifespan="off", proxy_headers=False, server_header=False
            )
            worker = multiprocessing.get_context("fork").Process(
                target=uvicorn.Server(config).run, args=([listener],)
            )
            worker.start()
            stack.callback(worker.kill)
        time.sleep(1)
        return wrk(f"http://127.0.0.1:{first.getsockname()[1]}", "items", label="bare uvicorn")


@contextmanager
def server(home: Path, *settings: str) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [word for setting in (*settings, f"api.port={port}") for word in ("--set", setting)]
    url = f"http://127.0.0.1:{port}"
    with subprocess.Popen([*COMMAND, "serve", "--home", home, *options]) as process:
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


def wrk(url: str, kind: str, *, label: str = "", peer: float | None = None) -> float:
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        print(SCRIPT, f"request = {kind}", file=script, flush=True)
        command = ["wrk", "-t1", "-c16", f"-d{SECONDS}s", "--latency", "-s", script.name, url]
        said = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    figures = re.findall(r"(?m)^\s*((?:50%|99%|Requests/sec|Non-2xx|Socket errors).*)$", said)
    rate = float(said.partition("Requests/sec:")[2].split()[0])
    figures += [f"{rate / peer:.3f} of bare uvicorn"] if peer else []
    print(f"{kind} {label}: " + "; ".join(" ".join(figure.split()) for figure in figures), flush=True)
    return rate


if __name__ == "__main__":
    app()
