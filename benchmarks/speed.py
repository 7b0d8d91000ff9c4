"""Run alsobought and its peers in turn on the same logs, and print times, ratios, memory and bytes shuffled.

The job: from CSV to 100 cosine neighbours an item and 10 items a user.
"""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import uuid
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import polars as pl
import typer
from generate import generate
from measure import Measured, measure

from alsobought.backends import storage_for
from alsobought.cluster import LocalCluster
from alsobought.pipeline.steps import INTAKE, run_all
from alsobought.settings import load

HERE = Path(__file__).parent
CLASSIC = ["model.preset=classic"]
JOB = [*CLASSIC, "model.min_similarity=0", "model.max_items_per_user=0"]
MAHOUT_JARS = ("mahout-", "commons-cli-2", "commons-math3", "fastutil", "t-digest", "xstream", "lucene-core")

app = typer.Typer(help=__doc__)
Logs = Annotated[
    Path | None, typer.Option(help="A folder of canonical logs; 8M generated events by default.")
]
Overrides = Annotated[list[str] | None, typer.Option("--set", help="A setting for alsobought.")]


def ours(logs: Path | str, home: Path, settings: list[str], *words: str | Path) -> Measured:
    options = [*words, *(word for setting in settings for word in ("--set", setting))]
    return measure(sys.executable, "-m", "alsobought", "run", logs, "--home", home, "--json", *options)


def show_stages(run: Measured) -> int:
    """Print the time by stage, and return the bytes shuffled."""
    shuffled = 0
    for stage in json.loads(run.stdout)["stages"]:
        counters = stage["counters"]
        size = counters.get("hadoop.reduce_shuffle_bytes", counters.get("shuffle_bytes", 0))
        shuffled += size
        notes = [f"{name}={counters[name]:,}" for name in ("events", "pairs", "shards") if name in counters]
        print(
            f"  {stage['name']:16}{stage['seconds']:8.1f} s",
            *notes,
            f"{size / 1e6:,.0f} MB shuffled" * bool(size),
        )
    return shuffled


def logs_or_generated(logs: Path | None, scratch: str) -> Path:
    if not logs:
        generate(logs := Path(scratch, "logs"))
    return logs


@app.command()
def local(
    logs: Logs = None, peers: str = "similaripy,implicit", rounds: int = 3, overrides: Overrides = None
) -> None:
    """Beside the in-memory libraries, all writing Parquet. Times are medians; implicit, being slow, runs once."""
    runs: dict[str, list[Measured]] = {name: [] for name in ["alsobought", *filter(None, peers.split(","))]}
    with tempfile.TemporaryDirectory() as scratch:
        logs = logs_or_generated(logs, scratch)
        for number in range(rounds):
            for name, done in runs.items():
                with tempfile.TemporaryDirectory() as out:
                    if name == "alsobought":
                        done.append(
                            ours(logs, Path(out, "home"), [*JOB, *(overrides or ())], "--export", out)
                        )
                    elif name != "implicit" or not number:
                        done.append(measure(sys.executable, HERE / "peers.py", name, logs, out))
    seconds = {name: statistics.median(run.seconds for run in done) for name, done in runs.items()}
    for name, done in runs.items():
        memory, ratio = max(run.memory for run in done) / 1e9, seconds[name] / seconds["alsobought"]
        print(
            f"{name:12}{seconds[name]:8.1f} s {ratio:6.2f} x {memory:6.2f} GB",
            [round(r.seconds, 1) for r in done],
        )
    show_stages(runs["alsobought"][-1])


@app.command()
def ratios(rounds: int = 1) -> None:
    """The default preset's first run and later night, and classic with both exports, as shares of similaripy's time.

    The later night brings 250,000 events and does not train. The kernels are compiled beforehand.
    """
    with tempfile.TemporaryDirectory() as scratch:
        logs, later, small = (Path(scratch, name) for name in ("logs", "later", "small"))
        generate(logs)
        generate(later, events=250_000, days=2)
        generate(small, events=100_000, users=5_000, items=2_000)
        ours(small, Path(scratch, "warm"), [])
        seconds, night = defaultdict(list), ["quality.min_volume_share=0"]
        for _ in range(rounds):
            with tempfile.TemporaryDirectory() as out:
                runs = {
                    "similaripy": measure(
                        sys.executable, HERE / "peers.py", "similaripy", logs, f"{out}/peer"
                    ),
                    "default, first run": ours(logs, Path(out, "auto"), []),
                    "default, later night": ours(max(later.iterdir()), Path(out, "auto"), night),
                    "classic with exports": ours(
                        logs, Path(out, "classic"), JOB, "--export", f"{out}/tables"
                    ),
                }
            for name, run in runs.items():
                seconds[name].append(run.seconds)
    peer = statistics.median(seconds["similaripy"])
    for name, run in runs.items():
        own = statistics.median(seconds[name])
        print(f"{name:22}{own:6.1f} s {own / peer:5.2f} x {run.memory / 1e9:5.2f} GB")


@app.command()
def scale(logs: Path, home: Path, overrides: Overrides = None) -> None:
    """Take in all of a folder's days but the last, and time the night that brings that one."""
    *earlier, last = sorted(logs.iterdir())
    for day in earlier:
        run_all(load(home, overrides=overrides or ()), [str(day)], steps=INTAKE)
    run = ours(last, home, overrides or [])
    print(f"{run.seconds:.1f} s, {run.memory / 1e9:.2f} GB, {show_stages(run) / 1e6:,.0f} MB shuffled")


@app.command()
def small_files(files: int = 10_000) -> None:
    """Take in many logs of 20 events, and time a second run over the same logs."""
    with tempfile.TemporaryDirectory() as scratch:
        generate(Path(scratch, "whole"), events=20 * files, users=20_000, items=2_000)
        lines = next(Path(scratch, "whole").iterdir()).read_text().splitlines(keepends=True)
        (logs := Path(scratch, "logs")).mkdir()
        for number in range(files):
            (logs / f"{number}.csv").write_text("".join(lines[20 * number : 20 * (number + 1)]))
        for name in ("new", "unchanged"):
            run = ours(logs, Path(scratch, "home"), CLASSIC)
            print(f"{files:,} {name} logs: {run.seconds:.1f} s")
            show_stages(run)


@app.command()
def hadoop(cluster_home: Path, logs: Logs = None, mahout: bool = True, rounds: int = 2) -> None:
    """Beside Mahout on the cluster of CLUSTER_HOME, from logs in HDFS to results in HDFS.

    The first round also sends the Python packages to the node, if no job has yet.
    """
    root = f"/benchmark-{uuid.uuid4().hex}"
    site = [
        "backend=hadoop",
        f"cluster.home={cluster_home.resolve()}",
        "hive.enabled=false",
        "hbase.enabled=false",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        logs, settings = logs_or_generated(logs, scratch), load(scratch, overrides=site)
        hdfs = storage_for(settings)
        try:
            for file in logs.glob("*.csv"):
                hdfs.copy(file, f"{root}/logs/{file.name}")
            for number in range(rounds):
                own = [*JOB, *site, f"hadoop.root={root}/{number}"]
                run = ours(f"hdfs://{root}/logs", Path(scratch, str(number)), own)
                shuffled = show_stages(run)
                print(f"alsobought {run.seconds:8.1f} s {shuffled / 1e6:8,.0f} MB shuffled", flush=True)
            if mahout:
                numbers = Path(scratch, "numbers.csv")  # Mahout takes only numeric ids; this is not timed
                pairs = pl.scan_csv(logs / "*.csv", has_header=False, infer_schema=False).select(pl.nth(0, 1))
                pairs.select(pl.all().rank("dense")).sink_csv(numbers, include_header=False)
                hdfs.put(numbers, f"{root}/numbers.csv")
                peer = run_mahout(LocalCluster(settings), root, Path(scratch, "jars"))
                theirs = sum(map(int, re.findall(r"Reduce shuffle bytes=(\d+)", peer.stderr)))
                print(f"Mahout     {peer.seconds:8.1f} s {theirs / 1e6:8,.0f} MB shuffled")
                print(f"ratio      {peer.seconds / run.seconds:8.1f} x {theirs / shuffled:8.1f} x")
        finally:
            hdfs.delete(root)


def run_mahout(cluster: LocalCluster, root: str, folder: Path) -> Measured:
    fetch = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
    subprocess.run(["mvn", "-B", "-q", "-f", HERE / "mahout" / "pom.xml", *fetch], check=True)
    jars = [str(jar) for jar in sorted(folder.iterdir()) if jar.name.startswith(MAHOUT_JARS)]
    return measure(
        *("env", f"HADOOP_CLASSPATH={':'.join(jars)}"),
        str(cluster.folder / "bin/hadoop"),
        "org.apache.mahout.cf.taste.hadoop.item.RecommenderJob",
        *("-libjars", ",".join(jars), "-Dmapreduce.job.reduces=2"),
        *("-Dmapreduce.map.memory.mb=2048", "-Dmapreduce.reduce.memory.mb=2048"),
        *(
            "--input",
            f"{root}/numbers.csv",
            "--output",
            f"{root}/mahout",
            "--tempDir",
            f"{root}/mahout-scratch",
        ),
        *("--booleanData", "true", "--similarityClassname", "SIMILARITY_COSINE"),
        *("--maxSimilaritiesPerItem", "100", "--numRecommendations", "10"),
    )


if __name__ == "__main__":
    app()
