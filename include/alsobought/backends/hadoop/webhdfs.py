"""The calls of WebHDFS's protocol, which HttpFS speaks too, and the way round a DataNode that has died."""

import io
import socket
from contextlib import suppress
from typing import IO, Any
from urllib.parse import quote, urlsplit

import requests
import urllib3

from alsobought.backends.hadoop.web import Absent, Refused, WebService
from alsobought.backends.traffic import TRAFFIC

BROKEN_READS = 3


class WebHdfs(WebService):
    def call(self, method: str, operation: str, path: str, **parameters: object) -> dict[str, Any]:
        """Make one call that the NameNode answers by itself. Some answers are empty."""
        response = self.send(method, self._url(path), params={"op": operation, **parameters})
        try:
            return response.json() if response.content else {}
        except requests.JSONDecodeError:
            raise self.absent(response.url, "It does not speak WebHDFS") from None

    def status(self, path: str) -> dict[str, Any] | None:
        return self._unless_missing("GETFILESTATUS", path).get("FileStatus")

    def children(self, folder: str) -> list[dict[str, Any]]:
        return self._unless_missing("LISTSTATUS", folder).get("FileStatuses", {}).get("FileStatus", [])

    def delete(self, path: str) -> None:
        self.call("DELETE", "DELETE", path, recursive="true")

    def rename(self, source: str, target: str, **options: str) -> bool:
        """A rename with options gets an empty answer from a NameNode, and a boolean from HttpFS."""
        return self.call("PUT", "RENAME", source, destination=target, **options).get("boolean", True)

    def write(self, path: str, file: IO[bytes]) -> None:
        self._transfer("PUT", path, {"op": "CREATE", "overwrite": "true"}, file)
        TRAFFIC.add(file.seek(0, io.SEEK_END))

    def read(self, path: str, offset: int) -> requests.Response:
        return self._transfer("GET", path, {"op": "OPEN", "offset": offset})

    def _transfer(
        self, method: str, path: str, parameters: dict, file: IO[bytes] | None = None
    ) -> requests.Response:
        """A NameNode sends clients to a dead DataNode for ten minutes, unless they ask it to exclude that one."""
        dead: list[str] = []
        options = {"stream": file is None, "headers": {"Content-Type": "application/octet-stream"}}
        while True:
            excluded = {"excludedatanodes": ",".join(dead)} if dead else {}
            first = self.send(
                method, self._url(path), params=parameters | excluded, allow_redirects=False, **options
            )
            if not first.is_redirect:
                if file:
                    raise self.absent(first.url, "It does not speak WebHDFS")
                return first  # HttpFS sends the data itself.
            first.close()
            if file:
                file.seek(0)
            try:
                return self.send(method, first.headers["Location"], data=file, **options)
            except Absent as absent:
                if (node := _ip_address(absent.address)) in dead:
                    raise
                dead.append(node)

    def _unless_missing(self, operation: str, path: str) -> dict[str, Any]:
        """A folder that we may not read is an error, not a missing one."""
        try:
            return self.call("GET", operation, path)
        except Refused as refusal:
            if refusal.exception != "FileNotFoundException":
                raise
            return {}

    def _url(self, path: str) -> str:
        return f"{self.master}/webhdfs/v1{quote(path, safe='/=')}"


class Download(io.RawIOBase):
    """A file's bytes. If the DataNode that sends them dies, another goes on from the same place."""

    def __init__(self, web: WebHdfs, path: str, response: requests.Response) -> None:
        self.web, self.path, self.response, self.offset = web, path, response, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        for _ in range(BROKEN_READS):
            with suppress(urllib3.exceptions.HTTPError):
                count = self.response.raw.readinto(buffer)
                self.offset += count
                TRAFFIC.add(count)
                return count
            self.response.close()
            self.response = self.web.on_active(lambda: self.web.read(self.path, self.offset))
        raise self.web.absent(self.response.url, f"The transfer of {self.path} keeps breaking off")

    def close(self) -> None:
        self.response.close()
        super().close()


def _ip_address(url: str) -> str:
    """The NameNode looks excluded DataNodes up by IP address, not by name."""
    host = urlsplit(url).hostname or ""
    try:
        return socket.gethostbyname(host)
    except OSError:
        return host
