"""Storage in HDFS, through WebHDFS, so that the driver needs no native library."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import requests
import urllib3

from alsobought.backends import Entry
from alsobought.backends.hadoop.site import TIMEOUT, Site
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

try:
    from hdfs import Client, HdfsError
except ImportError:
    raise Refusal('HDFS needs the hadoop extra. In the checkout, run `pip install ".[hadoop]"`.') from None

SEND_BYTES = 2**22


class Hdfs:
    def __init__(self, settings: Settings) -> None:
        self.site = Site(settings)
        self.root = self.site.root
        self.client = Client(self.site.webhdfs, timeout=TIMEOUT, session=self.site.session())

    def absolute(self, path: str) -> str:
        return posixpath.join(self.root, path)

    def url(self, path: str) -> str:
        """As Hadoop's own programs name it, on their default file system."""
        return f"hdfs://{self.absolute(path)}"

    @contextmanager
    def _explained(self, path: str) -> Iterator[str]:
        try:
            yield self.absolute(path)
        except HdfsError as error:
            cause = str(error).partition("\n")[0]
            raise Problem(
                f"HDFS failed on {self.absolute(path)}: {cause} `alsobought doctor` checks it."
            ) from error
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            raise Problem(
                f"HDFS at {self.site.webhdfs} does not answer ({type(error).__name__}). {self.site.remedy}"
            ) from error

    def walk(self, path: str) -> list[Entry]:
        with self._explained(path) as absolute:
            status = _unless_missing(lambda: self.client.status(absolute))
            return self._below(absolute, status) if status else []

    def _below(self, path: str, status: dict) -> list[Entry]:
        if status["type"] == "FILE":
            return [Entry(path, status["length"], status["modificationTime"] / 1000)]
        children = _unless_missing(lambda: self.client.list(path, status=True)) or []
        return [entry for name, child in children for entry in self._below(posixpath.join(path, name), child)]

    @contextmanager
    def open(self, path: str) -> Iterator[IO[bytes]]:
        with self._explained(path) as absolute, self.client.read(absolute) as stream:
            yield stream

    def put(self, file: Path, path: str) -> None:
        self.copy(file, path)
        file.unlink()

    def copy(self, file: Path, path: str) -> None:
        """Like `put`, but the local file stays."""
        with self._explained(path) as absolute, file.open("rb") as source:
            folder, name = posixpath.split(absolute)
            aside = f"{folder}/_{name}.partial"  # a retry writes over it, and Hadoop and Hive skip it
            self.client.write(aside, iter(partial(source.read, SEND_BYTES), b""), overwrite=True)
            self.client._rename(aside, destination=absolute, renameoptions="OVERWRITE")

    def delete(self, path: str) -> None:
        with self._explained(path) as absolute:
            self.client.delete(absolute, recursive=True)


def _unless_missing(ask: Callable[[], Any]) -> Any:
    """The client's own `strict=False` would also take a folder that we may not read for a missing one."""
    try:
        return ask()
    except HdfsError as error:
        if error.exception != "FileNotFoundException":
            raise
        return None
