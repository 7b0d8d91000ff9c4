"""Storage in HDFS, through WebHDFS or HttpFS, so that the driver needs no native library."""

import io
import posixpath
import stat
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from alsobought.backends.hadoop.site import Site
from alsobought.backends.hadoop.web import Refused
from alsobought.backends.hadoop.webhdfs import Download, WebHdfs
from alsobought.backends.protocols import Entry
from alsobought.core.errors import Problem
from alsobought.settings import Settings

Result = TypeVar("Result")

READ_BYTES = 2**20
REPLACING = "_replacing"
"""HttpFS cannot rename a file over another. A whole new file waits in this folder while the old one is deleted."""


class Hdfs:
    def __init__(self, settings: Settings) -> None:
        self.site = Site(settings)
        self.root = self.site.root
        self.web = WebHdfs("HDFS", self.site.namenodes, self.site)
        self._recovered = self._closed = False

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.root, path))

    def url(self, path: str) -> str:
        return self.site.filesystem + self.absolute(path)

    def walk(self, path: str) -> list[Entry]:
        return self._do(lambda top: self._below(top, self.web.status(top)), path)

    def open(self, path: str) -> IO[bytes]:
        response = self._do(lambda file: self.web.read(file, offset=0), path)
        return io.BufferedReader(Download(self.web, self.absolute(path), response), READ_BYTES)

    def being_written(self, path: str) -> bool:
        """HDFS shows the final length and time of a file only once its writer has closed it."""
        try:
            blocks = self._do(lambda file: self.web.call("GET", "GET_BLOCK_LOCATIONS", file, length=1), path)
        except Refused as refusal:
            # The file has just gone, or this is an HttpFS from before Hadoop 3.4, which lacks the call.
            if refusal.status in (400, 404):
                return False
            raise
        return blocks["LocatedBlocks"]["isUnderConstruction"]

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
        status = self._do(self.web.status, self.root) or {}
        mode = int(status["permission"], 8)
        if mode & stat.S_IRWXO:
            return "every account on the cluster"
        others = f"the group {status['group']}" + " and those in its ACL" * status.get("aclBit", False)
        return f"{status['owner']} and {others}" if mode & stat.S_IXGRP else f"only {status['owner']}"

    def _close(self, root: str) -> None:
        """Shut other accounts out of the root. One that is not open to all is as its owner wants it."""
        if not (status := self.web.status(root)):
            self.web.call("PUT", "MKDIRS", root)
            status = self.web.status(root) or {}
        if not (mode := int(status["permission"], 8)) & stat.S_IRWXO:
            return
        # With an ACL, the group's bits are the limit for all whom that names.
        kept = stat.S_IRWXU | stat.S_IRWXG * status.get("aclBit", False)
        try:
            self.web.call("PUT", "SETPERMISSION", root, permission=f"{mode & kept:o}")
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
            self.web.on_active(self._recover)
            self._recovered = True
        return self.web.on_active(lambda: work(self.absolute(path)))

    def _below(self, path: str, status: dict[str, Any] | None) -> list[Entry]:
        if not status:
            return []
        if status["type"] == "FILE":
            return [Entry(path, status["length"], status["modificationTime"] / 1000)]
        children = self.web.children(path)
        return [
            entry
            for each in children
            for entry in self._below(posixpath.join(path, each["pathSuffix"]), each)
        ]

    def _upload(self, source: IO[bytes], target: str) -> None:
        self.web.write(_partial(target), source)
        if not self.web.rename(_partial(target), target, renameoptions="OVERWRITE"):
            self._replace_in_steps(_partial(target), target)

    def _move(self, source: str, target: str) -> None:
        self.web.call("PUT", "MKDIRS", posixpath.dirname(target))
        if not self.web.rename(source, target) and (self.web.status(source) or not self.web.status(target)):
            raise Problem(f"HDFS could not rename {source} to {target}. `alsobought doctor` checks it.")

    def _delete(self, path: str) -> None:
        for target, waiting in self._waiting().items():
            if PurePosixPath(target).is_relative_to(path):
                self.web.delete(waiting)
        self.web.delete(_partial(path))
        self.web.delete(path)

    def _replace_in_steps(self, source: str, target: str) -> None:
        """After any step, either the old file is in place or `_recover` can put the new one there."""
        waiting = self.absolute(f"{REPLACING}/{posixpath.relpath(target, self.root).replace('/', '~')}")
        failure = Problem(f"HDFS could not replace {target}. `alsobought doctor` checks it.")
        if (self.web.status(target) or {}).get("type") != "FILE":
            raise failure
        self.web.call("PUT", "MKDIRS", posixpath.dirname(waiting))
        self.web.delete(waiting)
        if not self.web.rename(source, waiting):
            raise failure
        self.web.delete(target)
        if not self.web.rename(waiting, target) and target in self._waiting():
            raise failure

    def _waiting(self) -> dict[str, str]:
        """Map each path that is being replaced to the file that is to take its place."""
        folder = self.absolute(REPLACING)
        names = [each["pathSuffix"] for each in self.web.children(folder)]
        return {self.absolute(name.replace("~", "/")): f"{folder}/{name}" for name in names}

    def _recover(self) -> None:
        """Finish what a dead process left half replaced. These renames do nothing where a file is in place."""
        for target, waiting in self._waiting().items():
            self.web.rename(waiting, target)


def _partial(path: str) -> str:
    """A file is uploaded under this name, which Hadoop and Hive skip and a retry writes over."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, f"_{name}.partial")
