"""The `hdfs` package's client, with the two calls that it lacks and a way round a DataNode that has died."""

import io
import logging
import socket
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO, Any, TypeVar
from urllib.parse import urlsplit

import requests
import urllib3

from alsobought.backends.hadoop.security import NEEDS_EXTRA
from alsobought.backends.hadoop.web import Absent, Refused, WebService, origin
from alsobought.backends.traffic import TRAFFIC
from alsobought.core.errors import Refusal

try:
    import hdfs
except ImportError:
    raise Refusal(f"HDFS {NEEDS_EXTRA}") from None

Result = TypeVar("Result")

BROKEN_READS = 3
logging.getLogger("hdfs.client").setLevel(logging.WARNING)  # At INFO it logs every call.


class WebHdfs(hdfs.Client):
    """A client of the master that is thought to be active, for one piece of work.

    Its requests go through the service, which signs in, checks certificates, times out and explains failures.
    """

    def __init__(self, service: WebService) -> None:
        super().__init__(service.master, root="/", session=service.session)
        self.service, self.dead_nodes = service, list[str]()

    def resolve(self, hdfs_path: str) -> str:
        """Take a path as it is. The package would expand `#LATEST` in it."""
        return hdfs_path

    def status(self, hdfs_path: str, strict: bool = True) -> dict[str, Any] | None:
        """Unless `strict`, a missing path gives None. One that we may not read is always an error."""
        try:
            return super().status(hdfs_path)
        except Refused as refusal:
            if strict or not refusal.is_of_missing_file:
                raise
            return None

    def children(self, folder: str) -> dict[str, dict[str, Any]]:
        """Return the status of each file and folder in a folder, which may be missing."""
        try:
            return dict(self.list(folder, status=True))
        except Refused as refusal:
            if not refusal.is_of_missing_file:
                raise
            return {}

    def renamed(self, source: str, target: str, **options: str) -> bool:
        """Try a rename. One with options gets an empty answer from a NameNode, and a boolean from HttpFS."""
        answer = self._rename(source, destination=target, **options)
        return not answer.content or answer.json()["boolean"]

    _get_block_locations = hdfs.client._Request("GET").to_method("GET_BLOCK_LOCATIONS")

    def is_open(self, path: str) -> bool:
        return self._get_block_locations(path, length=1).json()["LocatedBlocks"]["isUnderConstruction"]

    def send_file(self, file: IO[bytes], path: str) -> None:
        def send() -> None:
            file.seek(0)
            self.write(path, file, overwrite=True)

        self.on_live_node(send)
        TRAFFIC.add(file.seek(0, io.SEEK_END))

    def on_live_node(self, transfer: Callable[[], Result]) -> Result:
        """A NameNode sends clients to a dead DataNode for ten minutes, unless they ask it to exclude that one."""
        while True:
            try:
                return transfer()
            except Absent as absent:
                if absent.address == origin(self.url) or _ip_address(absent.address) in self.dead_nodes:
                    raise
                self.dead_nodes.append(_ip_address(absent.address))

    def _request(self, method: str, url: str, **options: Any) -> requests.Response:
        operation = options.get("params", {}).get("op")
        if self.dead_nodes and operation in ("CREATE", "OPEN"):
            options["params"]["excludedatanodes"] = ",".join(self.dead_nodes)
        headers = {"Content-Type": "application/octet-stream"}  # HttpFS asks for it.
        response = self.service.send(method, url, headers=headers, **options)
        if operation == "CREATE":
            understood = response.is_redirect
        else:
            understood = operation in ("OPEN", None) or response.content.lstrip()[:1] in (b"", b"{")
        if not understood:
            raise self.service.absent(url, "It does not speak WebHDFS")
        return response


class Download(io.RawIOBase):
    """A file's bytes. If the DataNode that sends them dies, another goes on from the same place."""

    def __init__(self, service: WebService, path: str) -> None:
        self.service, self.path, self.offset, self._reading = service, path, 0, ExitStack()
        self._connect()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        for _ in range(BROKEN_READS):
            with suppress(urllib3.exceptions.HTTPError):
                count = self.stream.readinto(buffer)
                self.offset += count
                TRAFFIC.add(count)
                return count
            self.service.on_active(self._connect)
        raise self.service.absent(self.service.master, f"The transfer of {self.path} keeps breaking off")

    def close(self) -> None:
        self._reading.close()
        super().close()

    def _connect(self) -> None:
        self._reading.close()
        client = WebHdfs(self.service)
        self.stream = client.on_live_node(
            lambda: self._reading.enter_context(client.read(self.path, offset=self.offset))
        )


def _ip_address(url: str) -> str:
    """The NameNode looks excluded DataNodes up by IP address, not by name."""
    host = urlsplit(url).hostname or ""
    try:
        return socket.gethostbyname(host)
    except OSError:
        return host
