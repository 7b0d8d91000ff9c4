"""Create a table with several regions, so that its first load is spread over the region servers.

Thrift 1 cannot do that, so it is left to the site's `hbase shell`.
"""

import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress

from alsobought.backends.hadoop.security import Security
from alsobought.settings import Settings

log = logging.getLogger(__name__)

REGIONS = 16
SHELL_SECONDS = 600


def split_points(sample: Sequence[str]) -> list[bytes]:
    """Cut a sample of ids into equal parts. HBase keeps the points for good, so none is a whole id."""
    keys = sorted(id.encode(errors="surrogatepass") for id in sample)
    cuts = (keys[len(keys) * part // REGIONS] for part in range(1, REGIONS)) if keys else ()
    return sorted({key[:-1] for key in cuts} - {b""})


def create_statement(table: str, points: Sequence[bytes]) -> str:
    """Every byte is written as an escape, so that no id can be taken for Ruby."""
    splits = ", ".join("'" + "".join(f"\\x{byte:02X}" for byte in point) + "'" for point in points)
    return f"create '{table}', {{NAME => 'cf', VERSIONS => 1, BLOOMFILTER => 'ROW'}}, SPLITS => [{splits}]"


def create_split(settings: Settings, samples: dict[str, Sequence[str]]) -> None:
    """Try to create each table from a sample of its ids. The caller creates any that is still missing."""
    points = {table: found for table, sample in samples.items() if (found := split_points(sample))}
    # An HBase on loopback has one region server, and an `hbase` on the PATH would lead to another cluster.
    if not points or settings.hbase.host == "127.0.0.1":
        return
    cause = "there is no `hbase` on the PATH"
    if shutil.which("hbase"):
        cause = f"`hbase shell` did not end in {SHELL_SECONDS} s"
        with suppress(subprocess.TimeoutExpired):
            shell = subprocess.run(
                ["hbase", "shell", "-n"],
                input="".join(f"{create_statement(table, each)}\n" for table, each in points.items()),
                env=os.environ | Security(settings).for_java(),
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                timeout=SHELL_SECONDS,
            )
            if not shell.returncode:
                return
            cause = f"`hbase shell` failed: {shell.stdout.strip()[-300:]}"
    log.warning("HBase's new tables start with one region each, because %s", cause)
