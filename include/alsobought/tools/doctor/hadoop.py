"""Checks of the Hadoop client, HDFS and YARN."""

import math
import re
import subprocess
import tempfile
import uuid
from pathlib import Path

from alsobought.backends.hadoop.hdfs import Hdfs
from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.web import Refused
from alsobought.backends.hadoop.yarn import Yarn, room_beside_master
from alsobought.cluster import LocalCluster
from alsobought.cluster.preflight import check_disk
from alsobought.core.errors import Problem
from alsobought.settings import Settings

MB = 2**20


def cluster(settings: Settings) -> str:
    site, local = Site(settings), LocalCluster(settings)
    if site.installation != local.folder:
        user = f"{site.security.sign_in()} by Kerberos" if site.security.kerberos else site.user
        return f"Your site's, at {' and '.join(site.namenodes)}, as {user}."
    entries = local.status()
    if down := [entry.daemon for entry in entries if entry.state != "running"]:
        raise Problem(
            f"Not running: {', '.join(down)}. Run `alsobought cluster up --home {local.home}`. "
            f"The logs in {local.folder / 'logs'} say why they stopped."
        )
    check_disk(local.folder)
    return f"All {len(entries)} daemons of {local.home} are running."


def java(settings: Settings) -> str:
    """Hadoop's scripts may choose a Java of their own, so ask through them."""
    command = [Site(settings).command("streaming")[0], "version"]
    remedy = "Install the Java that your Hadoop needs, and set JAVA_HOME to it."
    version = _expect(command, r"^Hadoop \S+", "Hadoop's client does not start", remedy)
    return f"It runs the client of {version}."


def streaming(settings: Settings) -> str:
    command = [*Site(settings).command("streaming"), "-help"]
    remedy = "Set hadoop.streaming_jar to your site's share/hadoop/tools/lib/hadoop-streaming-*.jar."
    _expect(command, r"-mapper", "The Streaming jar does not load", remedy)
    return "The jar loads."


def hdfs(settings: Settings) -> str:
    """A write also proves that this machine can reach the DataNodes, to which WebHDFS redirects."""
    storage = Hdfs(settings)
    site = storage.site
    for folder in (site.root, f"/user/{site.user}"):
        path = f"{folder}/_doctor-{uuid.uuid4().hex}"
        try:
            with tempfile.NamedTemporaryFile() as file:
                Path(file.name).write_text("probe")
                storage.copy(Path(file.name), path)
            storage.delete(path)
        except Refused as refusal:
            remedy = {
                "AccessControlException": (
                    f"Set hadoop.user to its owner, or have HDFS's administrator run "
                    f"`hdfs dfs -mkdir -p {folder} && hdfs dfs -chown {site.user} {folder}`."
                ),
                "IOException": "Check that the DataNodes are running and that their disks have room.",
                "SafeModeException": "HDFS is starting, or its NameNode's disk is full. Wait, or make room.",
            }.get(refusal.exception, "Check hadoop.webhdfs, hadoop.root and hadoop.kerberos.")
            if refusal.status == 401:
                raise
            raise Problem(f"{site.user} cannot write in {folder}: {refusal.cause}\n{remedy}") from refusal
    return f"{site.user} can write in {site.root}, which {storage.readers()} can read."


def yarn(settings: Settings) -> str:
    manager = Yarn(Site(settings))
    sizes = manager.node_sizes()
    asked = settings.hadoop.container_memory // MB
    largest = min(room_beside_master(sizes, manager.site.master_mb), _largest_allocation(manager))
    if asked > largest:
        raise Problem(
            f"hadoop.container_memory is {asked} MiB, but beside a job's master YARN can give a task at most "
            f"{largest} MiB. Set hadoop.container_memory={largest}MiB, or raise YARN's "
            "yarn.nodemanager.resource.memory-mb and yarn.scheduler.maximum-allocation-mb."
        )
    return (
        f"Containers of {asked} MiB fit; {len(sizes)} node(s) offer {sum(sizes)} MiB, "
        f"and the queue {manager.site.queue} gives one user {manager.room()[0]:.0f} MiB."
    )


def _largest_allocation(manager: Yarn) -> float:
    """A site may keep its configuration from us. The test job then finds the limit the hard way."""
    try:
        answer = manager.web.json(
            "GET",
            f"{manager.web.master}/conf",
            params={"name": "yarn.scheduler.maximum-allocation-mb"},
            headers={"Accept": "application/json"},
        )
        return int(answer["property"]["value"])
    except (Problem, KeyError):
        return math.inf


def _expect(command: list[str], pattern: str, failure: str, remedy: str) -> str:
    try:
        said = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        ).stdout
    except OSError as error:
        said = str(error)
    if found := re.search(pattern, said, re.MULTILINE):
        return found[0]
    raise Problem(f"{failure}: {said.strip()[:400]}\n{remedy}")
