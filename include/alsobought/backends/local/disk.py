"""Storage on this machine."""

import errno
import os
import shutil
from pathlib import Path
from typing import IO

from alsobought.backends.protocols import Entry
from alsobought.core.files import replacing, sync
from alsobought.core.home import Home


class Disk:
    def __init__(self, root: Path) -> None:
        self.root = str(root)

    def walk(self, path: str) -> list[Entry]:
        return sorted(_walk(Path(self.root, path), set()), key=lambda entry: entry.path)

    def open(self, path: str) -> IO[bytes]:
        return Path(self.root, path).open("rb")

    def being_written(self, path: str) -> bool:
        """A local file's time moves with every write, so there is nothing more to learn."""
        return False

    def put(self, file: Path, path: str) -> None:
        target = Path(self.root, path)
        target.parent.mkdir(parents=True, exist_ok=True)
        durable = not target.is_relative_to(Home(Path(self.root)).runs)  # Scratch files need not be.
        if durable:
            for each in (*file.rglob("*"), file):
                sync(each)
        file.replace(target)
        if durable:
            sync(target.parent)

    def copy(self, file: Path, path: str) -> None:
        with replacing(Path(self.root, path)) as target, file.open("rb") as source:
            shutil.copyfileobj(source, target)

    def move(self, source: str, path: str) -> None:
        self.put(Path(self.root, source), path)

    def url(self, path: str) -> str:
        return Path(self.root, path).as_uri()

    def delete(self, path: str) -> None:
        target = Path(self.root, path)
        while target.is_dir():
            try:
                shutil.rmtree(target)
            except OSError as error:
                # Another process is removing it too, or has made a run's lock file anew by trying it.
                if error.errno not in (errno.ENOENT, errno.ENOTEMPTY):
                    raise
        target.unlink(missing_ok=True)


def _walk(path: Path, above: set[Path]) -> list[Entry]:
    """Follow links, except to the folders `above` this one. A folder that cannot be read is an error."""
    try:
        if not path.is_dir():
            status = path.stat()
            return [Entry(os.fspath(path), status.st_size, status.st_mtime)]
        if (real := path.resolve()) in above:
            return []
        return [entry for child in path.iterdir() for entry in _walk(child, above | {real})]
    except FileNotFoundError:
        return []
