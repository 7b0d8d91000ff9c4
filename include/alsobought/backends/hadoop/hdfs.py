"""Storage in HDFS, through WebHDFS or HttpFS, so that the driver needs no native library."""

import io
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import IO, TYPE_CHECKING, Any, TypeVar

import requests

from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.web import Refused, WebService
from alsobought.backends.protocols import Entry
from alsobought.core.errors import Problem
from alsobought.settings import Settings

if TYPE_CHECKING:
    from alsobought.backends.hadoop.webhdfs import WebHdfs

Result = TypeVar("Result")

READ_BYTES = 2**20
REPLACING = "_replacing"
"""HttpFS cannot rename a file over another. A whole new file waits in this folder while the old one is deleted."""
_session: ContextVar[requests.Session | None] = ContextVar("session", default=None)


@contextmanager
def connecting(session: requests.Session) -> Iterator[None]:
    """Inside, HDFS is reached with this session's credentials and headers. The DAG gives the HDFS provider's."""
    token = _session.set(session)
    try:
        yield
    finally:
        _session.reset(token)


class Hdfs:
    def __init__(self, settings: Settings) -> None:
        self.site = Site(settings)
        self.root = self.site.root
        self.service = WebService("HDFS", self.site.namenodes, self.site, _session.get())
        self._recovered = self._closed = False

    @property
    def web(self) -> "WebHdfs":
        """Return a client of the active master. Its package is imported only now, as a local run needs none."""
        from alsobought.backends.hadoop.webhdfs import WebHdfs

        return WebHdfs(self.service)

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, path))

    def url(self, path: str) -> str:
        return self.site.filesystem + self.absolute(path)

    def status(self, path: str) -> dict[str, Any]:
        """Return WebHDFS's description of a file or a folder, which is empty if there is none."""
        return self._do(self._status, path)

    def walk(self, path: str) -> list[Entry]:
        return self._do(lambda top: self._below(top, self._status(top)), path)

    def open(self, path: str) -> IO[bytes]:
        from alsobought.backends.hadoop.webhdfs import Download

        return io.BufferedReader(self._do(lambda file: Download(self.service, file), path), READ_BYTES)

    def being_written(self, path: str) -> bool:
        """HDFS shows the final length and time of a file only once its writer has closed it."""
        try:
            return self._do(lambda file: self.web.is_open(file), path)
        except Refused as refusal:
            # The file has just gone, or this is an HttpFS from before Hadoop 3.4, which lacks the call.
            if refusal.status in (400, 404):
                return False
            raise

    def put(self, file: Path, path: str) -> None:
        self.copy(file, path)
        file.unlink()

    def copy(self, file: Path, path: str) -> None:
        if not self._closed:
            self._do(self._close, self.root)
            self._closed = True
        with file.open("rb") as source:
            self._do(lambda target: self._upload(source, target), path)

    def move(self, source: str, path: str) -> None:
        self._do(lambda target: self._move(self.absolute(source), target), path)

    def delete(self, path: str) -> None:
        self._do(self._delete, path)

    def readers(self) -> str:
        """Say who can read what is under the root."""
        status = self.status(self.root)
        mode = int(status["permission"], 8)
        if mode & stat.S_IRWXO:
            return "every account on the cluster"
        others = f"the group {status['group']}" + " and those in its ACL" * status.get("aclBit", False)
        return f"{status['owner']} and {others}" if mode & stat.S_IXGRP else f"only {status['owner']}"

    def _close(self, root: str) -> None:
        """Shut other accounts out of the root. One that is not open to all is as its owner wants it."""
        if not (status := self._status(root)):
            self.web.makedirs(root)
            status = self._status(root)
        if not (mode := int(status["permission"], 8)) & stat.S_IRWXO:
            return
        # With an ACL, the group's bits are the limit for all whom that names.
        kept = stat.S_IRWXU | stat.S_IRWXG * status.get("aclBit", False)
        try:
            self.web.set_permission(root, f"{mode & kept:o}")
        except Refused as refusal:
            if refusal.exception != "AccessControlException":
                raise
            raise Problem(
                f"{root} is open to every account, and only its owner {status['owner']} can close it. Have them run "
                f"`hdfs dfs -chmod o-rwx {root}`, or set hadoop.root to a folder that {self.site.user} owns."
            ) from refusal

    def _do(self, work: Callable[[str], Result], path: str) -> Result:
        """Give the absolute path to work that is safe to repeat, as it will be after a failover."""
        if not self._recovered:
            self.service.on_active(self._recover)
            self._recovered = True
        return self.service.on_active(lambda: work(self.absolute(path)))

    def _status(self, path: str) -> dict[str, Any]:
        return self.web.status(path, strict=False) or {}

    def _below(self, path: str, status: dict[str, Any]) -> list[Entry]:
        if not status:
            return []
        if status["type"] == "FILE":
            return [Entry(path, status["length"], status["modificationTime"] / 1000)]
        children = self.web.children(path).items()
        return [entry for name, each in children for entry in self._below(posixpath.join(path, name), each)]

    def _upload(self, source: IO[bytes], target: str) -> None:
        self.web.send_file(source, _partial(target))
        if not self.web.renamed(_partial(target), target, renameoptions="OVERWRITE"):
            self._replace_in_steps(_partial(target), target)

    def _move(self, source: str, target: str) -> None:
        self.web.makedirs(posixpath.dirname(target))
        if not self.web.renamed(source, target) and (self._status(source) or not self._status(target)):
            raise Problem(f"HDFS could not rename {source} to {target}. `alsobought doctor` checks it.")

    def _delete(self, path: str) -> None:
        for target, waiting in self._waiting().items():
            if PurePosixPath(target).is_relative_to(path):
                self.web.delete(waiting)
        self.web.delete(_partial(path))
        self.web.delete(path, recursive=True)

    def _replace_in_steps(self, source: str, target: str) -> None:
        """After any step, either the old file is in place or `_recover` can put the new one there."""
        waiting = self.absolute(f"{REPLACING}/{posixpath.relpath(target, self.root).replace('/', '~')}")
        failure = Problem(f"HDFS could not replace {target}. `alsobought doctor` checks it.")
        if self._status(target).get("type") != "FILE":
            raise failure
        self.web.makedirs(posixpath.dirname(waiting))
        self.web.delete(waiting)
        if not self.web.renamed(source, waiting):
            raise failure
        self.web.delete(target)
        if not self.web.renamed(waiting, target) and target in self._waiting():
            raise failure

    def _waiting(self) -> dict[str, str]:
        """Map each path that is being replaced to the file that is to take its place."""
        folder = self.absolute(REPLACING)
        names = self.web.children(folder)
        return {self.absolute(name.replace("~", "/")): f"{folder}/{name}" for name in names}

    def _recover(self) -> None:
        """Finish what a dead process left half replaced. These renames do nothing where a file is in place."""
        for target, waiting in self._waiting().items():
            self.web.renamed(waiting, target)


def _partial(path: str) -> str:
    """A file is uploaded under this name, which Hadoop and Hive skip and a retry writes over."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f"_{name}.partial")
