"""Storage in HDFS, through WebHDFS, so that the driver needs no native library."""

import posixpath
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import requests
import urllib3

from alsobought.backends.hadoop.site import TIMEOUT, Site
from alsobought.backends.protocols import Entry
from alsobought.core.errors import Problem, Refusal
from alsobought.settings import Settings

try:
    from hdfs import Client, HdfsError
except ImportError:
    raise Refusal('HDFS needs the hadoop extra. In the checkout, run `pip install ".[hadoop]"`.') from None

SEND_BYTES = 2**22
REPLACING = "_replacing"
"""HttpFS cannot rename a file over another. A whole new file waits in this folder while the old one is deleted."""


class Hdfs:
    def __init__(self, settings: Settings) -> None:
        self.site = Site(settings)
        self.root = self.site.root
        self.client = Client(self.site.webhdfs, timeout=TIMEOUT, session=self.site.session())
        self._recovered = False

    def absolute(self, path: str) -> str:
        return posixpath.join(self.root, path)

    def url(self, path: str) -> str:
        """As Hadoop's own programs name it, on their default file system."""
        return f"hdfs://{self.absolute(path)}"

    @contextmanager
    def _explained(self, path: str) -> Iterator[str]:
        try:
            self._recover()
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
            aside = _partial(absolute)
            self.client.write(aside, iter(partial(source.read, SEND_BYTES), b""), overwrite=True)
            if not self._rename(aside, absolute, renameoptions="OVERWRITE"):
                self._replace_in_steps(aside, absolute)

    def delete(self, path: str) -> None:
        with self._explained(path) as absolute:
            for target, waiting in self._waiting().items():
                if PurePosixPath(target).is_relative_to(absolute):
                    self.client.delete(waiting)
            self.client.delete(_partial(absolute))
            self.client.delete(absolute, recursive=True)

    def _rename(self, source: str, target: str, **options: str) -> bool:
        """WebHDFS answers a rename with options by an empty body. Every other answer holds a boolean."""
        answer = self.client._rename(source, destination=target, **options)
        return not answer.content or answer.json()["boolean"]

    def _replace_in_steps(self, source: str, target: str) -> None:
        """After any step, either the old file is in place or `_recover` can put the new one there."""
        waiting = self.absolute(f"{REPLACING}/{posixpath.relpath(target, self.root).replace('/', '~')}")
        if self.client.status(target)["type"] != "FILE":
            raise HdfsError("It is a folder.")
        self.client.makedirs(posixpath.dirname(waiting))
        self.client.delete(waiting)
        self.client.rename(source, waiting)
        self.client.delete(target)
        if not self._rename(waiting, target) and target in self._waiting():
            raise HdfsError("It could not be replaced by %s.", waiting)

    def _waiting(self) -> dict[str, str]:
        """Map each path that is being replaced to the file that is to take its place."""
        folder = self.absolute(REPLACING)
        names = _unless_missing(lambda: self.client.list(folder)) or []
        return {
            posixpath.normpath(self.absolute(name.replace("~", "/"))): f"{folder}/{name}" for name in names
        }

    def _recover(self) -> None:
        """Finish what a dead process left half replaced. These renames do nothing where a file is in place."""
        if not self._recovered:
            for target, waiting in self._waiting().items():
                self._rename(waiting, target)
            self._recovered = True


def _partial(path: str) -> str:
    """A file is uploaded under this name, which Hadoop and Hive skip and a retry writes over."""
    folder, name = posixpath.split(path)
    return f"{folder}/_{name}.partial"


def _unless_missing(ask: Callable[[], Any]) -> Any:
    """The client's own `strict=False` would also take a folder that we may not read for a missing one."""
    try:
        return ask()
    except HdfsError as error:
        if error.exception != "FileNotFoundException":
            raise
        return None
