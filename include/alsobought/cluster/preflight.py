"""What would otherwise surface minutes later, as a Java stack trace or as a job that never starts."""

import re
import shutil
import socket
import time
from collections.abc import Sequence
from pathlib import Path

from alsobought.cluster.daemons import DAEMONS, Daemon, ports_of
from alsobought.core.errors import Problem, Refusal
from alsobought.settings.cluster import MAX_PORT_OFFSET

# HDFS refuses to write into the last gigabyte of a disk.
MIN_FREE_BYTES = 2 * 10**9


def check_path(path: Path, remedy: str) -> None:
    """YARN pastes its folders into shell commands, URIs and comma-separated lists, unquoted."""
    if odd := re.search(r"[^A-Za-z0-9_./@+-]", str(path)):
        raise Refusal(
            f"Hadoop cannot work in {path}, because of the {odd[0]!r} in that path. "
            f"{remedy} a folder whose path has only ASCII letters, digits and _ . @ + -"
        )


def check_disk(folder: Path) -> None:
    free = shutil.disk_usage(folder).free
    if free < MIN_FREE_BYTES:
        raise Problem(
            f"The disk of {folder} has {free // 10**6} MB free, and the cluster needs at least "
            f"{MIN_FREE_BYTES // 10**6} MB. Make room, or set cluster.home to a folder on another disk."
        )


def check_ports(daemons: Sequence[Daemon], offset: int) -> None:
    if _taken(daemons, offset):
        time.sleep(1)  # A daemon that was just killed may still be letting go of them.
    if taken := _taken(daemons, offset):
        raise Problem(
            f"Another program listens on {', '.join(taken)}. Stop it, or move the whole cluster: "
            "`alsobought cluster down`, then "
            f"`alsobought cluster up --set cluster.port_offset={free_offset()}`."
        )


def free_offset() -> int:
    """The smallest round offset at which a whole cluster fits."""
    for offset in range(0, MAX_PORT_OFFSET + 1, 100):
        if not _taken(DAEMONS, offset):
            return offset
    raise Problem("The cluster's ports are taken at every offset. Stop some of this machine's servers.")


def _taken(daemons: Sequence[Daemon], offset: int) -> list[str]:
    return [
        f"port {port} ({daemon.name})"
        for daemon in daemons
        for port in ports_of([daemon], offset).values()
        if not _is_free(port)
    ]


def _is_free(port: int) -> bool:
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True
